package child

import (
	"context"

	"github.com/go-json-experiment/json"

	"herma/internal/base/jsonobj"
	"herma/internal/guard/limits"
	"herma/internal/hermes"
	"herma/internal/undo/track"
)

type toolCall struct {
	limits.Call
	Tool    string `json:"tool"`
	Command string `json:"command"`
}

type toolVerdict struct {
	limits.Verdict
	// Track says that the plugin is to send "track-begin" before the call, and "track-end" after it.
	Track bool `json:"track"`
}

func beforeTool(brakes *limits.Brakes, tracker *track.Tracker) Handler {
	return JSON(func(home hermes.Home, call toolCall) (toolVerdict, error) {
		verdict, err := brakes.BeforeTool(home, call.Call)
		return toolVerdict{verdict, tracker.IsOn(home) && track.MayWrite(call.Tool, call.Command)}, err
	})
}

type trackedCall struct {
	ID string `json:"id"`
}

func trackBegin(tracker *track.Tracker) Handler {
	return func(ctx context.Context, home hermes.Home, body []byte) (any, error) {
		var request track.Request
		if err := json.Unmarshal(body, &request, jsonobj.Loose); err != nil {
			return nil, err
		}
		id, err := tracker.Begin(ctx, home, request)
		return trackedCall{id}, err
	}
}

// trackEnd prunes after the answer, so that the call does not wait for that.
func trackEnd(tracker *track.Tracker) Handler {
	return func(ctx context.Context, _ hermes.Home, body []byte) (any, error) {
		defer func() { go tracker.PruneSoon(ctx) }()
		return struct{}{}, tracker.End(context.WithoutCancel(ctx), jsonobj.Parse(body).String("id"))
	}
}
