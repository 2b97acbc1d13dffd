package running

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
)

// A Process is a running Hermes.
type Process struct {
	// PID is the id that the process knows itself by. In a container it differs from the id outside.
	PID int `json:"pid"`
	// Start tells it from a later process with its id. It is 0 where that is not known.
	Start uint64 `json:"start"`
	// Kind is "gateway" or "chat", or empty for any other Hermes that has the sessions open.
	Kind string `json:"kind,omitempty"`
}

// ProcessOf describes the process with this id, and reports whether it is alive.
func ProcessOf(pid int) (Process, bool) {
	start, alive := startOf(pid)
	p := Process{PID: innermostPID(pid), Start: start.ticks}
	if p.Start == 0 && !start.at.IsZero() {
		p.Start = uint64(start.at.Unix())
	}
	return p, alive
}

// Is reports whether two descriptions are of one process.
func (p Process) Is(other Process) bool {
	return p.PID == other.PID && (p.Start == other.Start || p.Start == 0 || other.Start == 0)
}

// List lists the Hermes processes that serve the home, as far as this account can see them.
func List(h hermes.Home) (all []Process) {
	add := func(p Process, kind string) {
		if !slices.ContainsFunc(all, p.Is) {
			p.Kind = kind
			all = append(all, p)
		}
	}
	if GatewayUp(h) {
		add(gatewayProcess(h), "gateway")
	}
	if rootGatewayServes(h) {
		add(gatewayProcess(hermes.At(h.Root())), "gateway")
	}
	for _, pid := range chatPIDs(h) {
		p, _ := ProcessOf(pid)
		add(p, "chat")
	}
	database := fsutil.RealPath(h.Database())
	for _, f := range openFiles() {
		if f.Path == database && isHermesCommand(commandOf(f.PID)) {
			p, _ := ProcessOf(f.PID)
			add(p, "")
		}
	}
	return all
}

// GatewayIs reports whether the files of the root's gateway, or of the home's own, name this process.
func GatewayIs(h hermes.Home, p Process) bool {
	return gatewayProcess(h).Is(p) || gatewayProcess(hermes.At(h.Root())).Is(p)
}

// gatewayProcess is the process that the gateway's own files name.
func gatewayProcess(h hermes.Home) Process {
	record := readGatewayRecord(h)
	if !SeesOpenFiles { // only on Linux does Hermes count a process's start as herma does
		p, _ := ProcessOf(record.PID)
		return p
	}
	return Process{PID: record.PID, Start: record.Ticks}
}

// rootGatewayServes reports whether the root's gateway runs and serves this profile too, as it can from Hermes 0.20.
func rootGatewayServes(h hermes.Home) bool {
	var state struct {
		Served []string `json:"served_profiles"`
	}
	root := hermes.At(h.Root())
	return h.IsProfile() && GatewayUp(root) &&
		readJSON(root, "gateway_state.json", &state) && slices.Contains(state.Served, h.Profile)
}

// isHermesCommand reports whether a command line runs Hermes, and not some other program on one of its files.
func isHermesCommand(words []string) bool {
	program := filepath.Base(cmp.Or(words...))
	if !strings.HasPrefix(program, "python") {
		return strings.HasPrefix(program, "hermes")
	}
	return slices.ContainsFunc(words[1:], func(word string) bool {
		name := filepath.Base(word)
		return strings.HasPrefix(name, "hermes") || strings.HasPrefix(name, "tui_gateway") || name == "run_agent.py"
	})
}
