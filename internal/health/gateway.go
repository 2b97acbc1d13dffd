package health

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"herma/internal/base/finding"
	"herma/internal/hermes/running"
)

const (
	// disconnectedAfter is how long a platform may take to reconnect.
	disconnectedAfter = 2 * time.Minute
	frozenAfter       = 3 * time.Minute
)

func (l *look) gateway() error {
	g, err := running.GatewayOf(l.home)
	if err != nil {
		return err
	}
	fix := "look at logs/gateway.log, and start it: " + l.hermesCommand("gateway start")
	switch {
	case g.Served:
	case g.State == "":
		if l.isWiped() {
			l.cannotTell("gateway-dead")
		}
	case g.StoppedCleanly:
		l.add("gateway-stopped", finding.Note, "the gateway is stopped, so no chat is answered and no cron job runs",
			"if that is not meant, start it: "+l.hermesCommand("gateway start"))
	case g.State == "startup_failed":
		l.add("gateway-dead", finding.Serious, "the gateway failed to start", fix).with(g.ExitReason).since(g.UpdatedAt)
	default:
		l.add("gateway-dead", finding.Serious, "the gateway is dead, although its state file says "+plain(g.State), fix).
			with(g.ExitReason).timed(0)
	}
	if !g.StoppedCleanly || g.Up || l.now.Sub(g.StartedAt()) < time.Minute {
		l.restarts(g.Starts)
	}
	if !g.BeatAt.IsZero() && l.now.Sub(g.BeatAt) > frozenAfter {
		l.add("gateway-frozen", finding.Serious, "the gateway runs, but has stopped showing signs of life",
			"look at logs/gateway.log, and restart it: "+l.hermesCommand("gateway restart")).since(g.BeatAt).timed(0)
	}
	if g.Up {
		l.platforms(g)
	}
	if !g.Served || g.State == "starting" {
		l.cannotTell("platform", "gateway-frozen", "gateway-restarting")
	}
	return nil
}

func (l *look) restarts(starts []time.Time) {
	for _, limit := range []struct {
		starts int
		within time.Duration
		words  string
	}{{5, 15 * time.Minute, "15 minutes"}, {8, 2 * time.Hour, "two hours"}} {
		recent := slices.DeleteFunc(slices.Clone(starts), func(at time.Time) bool {
			return at.After(l.now.Add(time.Minute)) || l.now.Sub(at) > limit.within
		})
		if len(recent) >= limit.starts {
			problem := fmt.Sprintf("the gateway keeps restarting: %d or more starts within %s", limit.starts, limit.words)
			l.add("gateway-restarting", finding.Serious, problem, "look for the cause in logs/gateway.log").since(recent[0])
			return
		}
	}
}

func (l *look) platforms(g running.Gateway) {
	for _, platform := range g.Platforms {
		// Hermes keeps the last state of a platform that has since been switched off.
		isLeftOver := !platform.UpdatedAt.IsZero() && platform.UpdatedAt.Before(g.StartedAt())
		if isLeftOver || slices.Contains([]string{"", "connected", "disabled"}, platform.State) {
			continue
		}
		name := strings.ReplaceAll(platform.Name, ":", ".") // from 0.22 a profile's name may come first
		problem := fmt.Sprintf("the gateway is not connected to %s (%s)", plain(name), plain(platform.State))
		s := l.add("platform", finding.Serious, problem,
			"check its token and the network, then restart the gateway: "+l.hermesCommand("gateway restart"))
		s.of(name).with(platform.Error).since(earliest(l.now, platform.UpdatedAt, platform.RetryingSince))
		if platform.State != "fatal" { // after which Hermes tries no more
			s.timed(disconnectedAfter)
		}
	}
}
