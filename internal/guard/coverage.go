package guard

import (
	"fmt"
	"slices"
	"strings"

	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/hermes/running"
	"herma/internal/record/store"
)

// Coverage says which of the home's running Hermes processes have the guard.
type Coverage struct {
	Guarded   []running.Process `json:"guarded"`
	Unguarded []running.Process `json:"unguarded"`
	// Outdated are those of the Guarded that run an older plugin.
	Outdated []running.Process `json:"outdated"`
	// Unresolved are the private names that the plugin missed when it last looked.
	Unresolved []string `json:"unresolved"`
	// Unseen says that Hermes processes may be running which this account cannot see.
	Unseen bool `json:"unseen"`

	whyUnseen string
}

// CoverageOf is the Coverage of a home, by the proofs in the store that its plugin writes to.
func CoverageOf(home hermes.Home) Coverage {
	return Guard{Home: home, Store: store.New(plugin.StoreOf(home))}.Coverage()
}

// Coverage compares the running processes with the proofs.
func (g Guard) Coverage() Coverage {
	var c Coverage
	proofs, processes := g.proofs(), running.List(g.Home)
	for _, process := range processes {
		i := slices.IndexFunc(proofs, func(proof Proof) bool { return proof.Process.Is(process) })
		if i < 0 {
			c.Unguarded = append(c.Unguarded, process)
			continue
		}
		c.Guarded = append(c.Guarded, process)
		if proofs[i].OlderPlugin {
			c.Outdated = append(c.Outdated, process)
		}
	}
	if i := slices.IndexFunc(proofs, func(proof Proof) bool { return proof.Checked }); i >= 0 {
		c.Unresolved = proofs[i].Unresolved
	}
	c.whyUnseen = sight{
		isRunning: running.Any(g.Home), listed: len(processes),
		seesOpenFiles: running.SeesOpenFiles, isHidden: running.IsHidden(g.Home),
	}.blindSpot()
	c.Unseen = c.whyUnseen != ""
	return c
}

// sight is what herma can tell about the processes of a home.
type sight struct {
	isRunning, seesOpenFiles, isHidden bool
	listed                             int
}

// blindSpot says why the list of processes may be short. It is empty if the list is complete.
func (s sight) blindSpot() string {
	switch {
	case s.isRunning && s.listed == 0:
		return "some process has the sessions open, and herma cannot see whether it has the guard"
	case s.isHidden:
		return "the home belongs to another account, so herma cannot see all its Hermes processes: ask as that user"
	case s.isRunning && !s.seesOpenFiles:
		return "this system does not show open files, so a Hermes that herma cannot see may lack the guard"
	}
	return ""
}

// Problem names the processes that run without the guard. It is empty if there are none.
func (c Coverage) Problem() string {
	if len(c.Unguarded) == 0 {
		return ""
	}
	return "Hermes is running without the guard (" + nameProcesses(c.Unguarded) + ")"
}

// Warnings tells what else limits the guard, or could not be checked.
func (c Coverage) Warnings() (warnings []string) {
	if len(c.Outdated) > 0 {
		warnings = append(warnings, "an older herma's plugin is still running ("+nameProcesses(c.Outdated)+
			"): run 'herma guard install', and restart Hermes")
	}
	if len(c.Unresolved) > 0 {
		warnings = append(warnings, "this Hermes lacks names that the guard reads, so it may refuse where it "+
			"could ask, or misjudge a path: "+strings.Join(c.Unresolved, ", "))
	}
	if c.Unseen {
		warnings = append(warnings, c.whyUnseen)
	}
	return warnings
}

func nameProcesses(processes []running.Process) string {
	name := func(p running.Process) string { return strings.TrimSpace(fmt.Sprintf("%s process %d", p.Kind, p.PID)) }
	return strings.Join(lists.Map(processes, name), ", ")
}
