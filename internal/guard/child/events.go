package child

import (
	"bytes"
	"context"
	"sync"
	"time"

	"herma/internal/base/jsonobj"
	"herma/internal/guard"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/undo/track"
)

// Handlers are those of all the plugin's events. Each home gets a copy of the guard. gatewayRefusal says why a home's
// gateway must not start, or returns "".
func Handlers(g guard.Guard, tracker *track.Tracker, gatewayRefusal func(hermes.Home) string) map[string]Handler {
	g.Save = tracker.Save
	guardOf := func(home hermes.Home) guard.Guard {
		own := g
		own.Home = home
		return own
	}
	brakes := limits.Open(g.Store.Dir(), g.Now, time.Local)
	var watched sync.Map // the roots of the homes
	// watching starts the catch-ups at any event, since a child that was started anew gets no "brakes-loaded".
	watching := func(handler Handler) Handler {
		return func(ctx context.Context, home hermes.Home, body []byte) (any, error) {
			if _, started := watched.LoadOrStore(home.Root(), true); !started {
				go brakes.Watch(ctx, home)
			}
			return handler(ctx, home, body)
		}
	}
	handlers := map[string]Handler{
		"before-model": watching(JSON(brakes.BeforeModel)),
		"before-tool":  beforeTool(brakes, tracker),
		"track-begin":  trackBegin(tracker),
		"track-end":    trackEnd(tracker),
		"after-model": JSON(func(home hermes.Home, call limits.Call) (struct{}, error) {
			return struct{}{}, brakes.AfterModel(home, call)
		}),
		"chat": JSON(func(_ hermes.Home, m limits.Message) (limits.Order, error) { return brakes.Chat(m), nil }),
		"brakes-loaded": watching(func(_ context.Context, home hermes.Home, body []byte) (any, error) {
			pid, _ := jsonobj.Parse(body).Int("pid")
			_ = brakes.Prepare() // the proof's error tells of a store that cannot be written
			return struct{}{}, guardOf(home).ForBrakes().Loaded(pid, guard.Proof{})
		}),
		"brakes-unloaded": func(_ context.Context, home hermes.Home, body []byte) (any, error) {
			pid, _ := jsonobj.Parse(body).Int("pid")
			return struct{}{}, guardOf(home).ForBrakes().Unloaded(pid)
		},
	}
	for _, event := range guard.Events {
		handlers[event] = func(_ context.Context, home hermes.Home, body []byte) (any, error) {
			return guardOf(home).Serve(event, bytes.NewReader(body), func() string { return gatewayRefusal(home) })
		}
	}
	return handlers
}
