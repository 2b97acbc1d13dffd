package notify

import (
	"cmp"
	"reflect"
	"slices"

	"herma/internal/settings"
)

// A setup is where alerts go right now.
type setup struct {
	settings.Notify
	routes []route
}

// lastGood is the content of routes.json: the last settings with a route that could work, as they were written.
type lastGood struct {
	Version   int      `json:"version"`
	To        []string `json:"to,omitempty"`
	Command   []string `json:"command,omitempty"`
	Heartbeat string   `json:"heartbeat,omitempty"`
}

func (s setup) isOff() bool { return len(s.routes) == 0 && s.Heartbeat == "" }

func (s setup) hasUsableRoute() bool {
	return slices.ContainsFunc(s.routes, func(r route) bool { return r.err == nil })
}

// hasLostRoutes reports whether a mistake leaves no way to tell of anything.
func (s setup) hasLostRoutes() bool {
	return !s.hasUsableRoute() && (len(s.routes) > 0 || s.Err != nil)
}

// setup reads the settings anew. After a mistake the last good routes stand in, so that the alert about it gets out.
// remember says that good settings are kept for that.
func (n *Notifier) setup(remember bool) setup {
	config := settings.Load(n.Store).Notify
	s := setup{config, n.routes(config)}
	var good lastGood
	_ = n.lastGood.Read(func(saved *lastGood) { good = *saved }) // without it, nothing stands in
	if s.Err == nil && !s.hasLostRoutes() {
		if now := (lastGood{good.Version, s.To, s.Command, s.Heartbeat}); remember && !reflect.DeepEqual(now, good) {
			_ = n.lastGood.Update(func(saved *lastGood) { *saved = now }) // it is kept in memory at least
		}
		return s
	}
	for _, r := range n.routes(settings.Notify{To: good.To, Command: good.Command}) {
		if !slices.ContainsFunc(s.routes, func(known route) bool { return known.id == r.id }) {
			r.name = "the earlier " + r.name
			s.routes = append(s.routes, r)
		}
	}
	if s.Err != nil {
		s.Heartbeat = cmp.Or(s.Heartbeat, good.Heartbeat)
	}
	return s
}
