package running

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
)

// A Gateway is what a home's gateway says of itself, and whether it really runs.
type Gateway struct {
	// Up says that the home's own gateway runs, and Served that it or the root's gateway serves the home.
	Up, Served bool
	// State is starting, running, degraded, draining, stopped or startup_failed. It is empty if no gateway ever ran.
	State, ExitReason string
	UpdatedAt         time.Time
	// StoppedCleanly says that it shut down in order. After a signal its state still says running then.
	StoppedCleanly bool
	// Starts are the latest times at which it was started, the oldest first.
	Starts    []time.Time
	Platforms []Platform
	// BeatAt is when the running gateway last showed that it works, which it does twice a minute. It may be zero.
	BeatAt time.Time

	// isOutOfSight says that the gateway that serves the home holds its lock, but is not among the processes that
	// herma sees, as in a container.
	isOutOfSight bool
}

// A Platform is a gateway's connection to one chat service.
type Platform struct {
	// State is connected, connecting, retrying, disconnected, paused, fatal or disabled.
	Name, State, Error string
	// UpdatedAt moves with each retry. Only from 0.22 does Hermes say since when it has been retrying.
	UpdatedAt, RetryingSince time.Time
}

// GatewayOf reads the state of a home's gateway.
func GatewayOf(h hermes.Home) (Gateway, error) {
	data, err := os.ReadFile(filepath.Join(h.Dir, "gateway_state.json"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Gateway{}, err
	}
	state := jsonobj.Parse(data)
	g := Gateway{
		Up: GatewayUp(h), State: state.String("gateway_state"), ExitReason: state.String("exit_reason"),
		UpdatedAt: hermes.ParseTime(state.String("updated_at")),
		Starts:    hermes.EpochTimes(fsutil.Head(filepath.Join(h.Dir, "gateway-starts.log"), 1<<16)),
	}
	// A gateway whose home was wiped writes this file again, but neither its lock nor its pid file.
	var record gatewayRecord
	isOwn := fsutil.RealPath(cmp.Or(state.String("hermes_home"), h.Dir)) == fsutil.RealPath(h.Dir)
	if readJSON(h, "gateway_state.json", &record) && isOwn && g.State != "stopped" && record.isProven() {
		g.Up = true
	}
	g.Served = g.Up || rootGatewayServes(h)
	if !g.Up {
		record = readGatewayRecord(hermes.At(h.Root()))
	}
	g.isOutOfSight = g.Served && !record.seemsAlive() && !readGatewayRecord(h).seemsAlive()
	beat := jsonobj.Parse([]byte(fsutil.Head(filepath.Join(h.Dir, "state", "gateway.heartbeat"), 1<<16)))
	pid, _ := beat.Int("pid")
	if at := hermes.ParseTime(beat.String("updated_at")); g.Up && pid == record.PID && at.After(g.StartedAt()) {
		g.BeatAt = at
	}
	// A gateway removes the marker of the one before it only near the end of its start.
	hasStarted := g.State != "starting" && g.State != "startup_failed"
	g.StoppedCleanly = g.State == "stopped" || hasStarted && fsutil.Exists(filepath.Join(h.Dir, ".clean_shutdown"))
	for _, member := range jsonobj.Parse(state.Get("platforms")) {
		fields := jsonobj.Parse(member.Value)
		g.Platforms = append(g.Platforms, Platform{
			Name: member.Name, State: fields.String("state"), Error: fields.String("error_message", "error_code"),
			UpdatedAt:     hermes.ParseTime(fields.String("updated_at")),
			RetryingSince: hermes.ParseTime(fields.String("retrying_since")),
		})
	}
	return g, nil
}

// HasEnded reports whether a Hermes process is known to be gone, by the id and the start that it noted of itself.
// Beside a gateway that is out of sight, that is known of none.
func (g Gateway) HasEnded(pid int, start uint64) bool {
	return !g.isOutOfSight && !gatewayRecord{pid, start}.seemsAlive()
}

// StartedAt is the latest start, or zero.
func (g Gateway) StartedAt() time.Time { return cmp.Or(g.Starts[max(0, len(g.Starts)-1):]...) }

// BootTime is when this machine or container started, or zero where the system does not say.
func BootTime() time.Time {
	start, _ := startOf(1)
	return start.at
}
