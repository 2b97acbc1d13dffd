package guard

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/hermes/running"
	"herma/internal/record/store"
)

const proofVersion = 1

// A Proof says that a Hermes process has loaded the guard.
type Proof struct {
	Version int             `json:"version"`
	Process running.Process `json:"process"`
	At      time.Time       `json:"at"`
	// OlderPlugin says that the process runs a plugin from before proofs, which cannot ask on Hermes 0.20.6 or later.
	OlderPlugin bool `json:"olderPlugin,omitzero"`
	// Unresolved are Hermes's private names that the plugin did not find. It looks at its first tool call.
	Unresolved []string `json:"unresolved,omitempty"`
	Checked    bool     `json:"checked,omitzero"`
}

// proofDir holds the proofs of this home, one file for each process.
func (h Guard) proofDir() string {
	sum := sha256.Sum256([]byte(fsutil.RealPath(h.Home.Dir)))
	return filepath.Join(h.Store.Dir(), "guard-loaded", fmt.Sprintf("%x", sum[:8]))
}

func (h Guard) proofPath(p running.Process) string {
	return filepath.Join(h.proofDir(), fmt.Sprintf("%d-%d.json", p.PID, p.Start))
}

// Loaded stores the proof of a process, and clears away those of processes that have ended.
func (h Guard) Loaded(pid int, proof Proof) error {
	if h.Getenv(plugin.TrialVariable) != "" {
		return nil
	}
	proof.Version = proofVersion
	proof.At = h.Now().UTC()
	proof.Process, _ = running.ProcessOf(pid)
	earlier := h.proofs()
	isChecked := func(p Proof) bool { return p.Checked && p.Process.Is(proof.Process) }
	if !proof.Checked && slices.ContainsFunc(earlier, isChecked) {
		return nil // a slow start reports after the first tool call
	}
	data, err := json.Marshal(proof)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(h.proofDir(), 0o700); err != nil {
		return err
	}
	h.prune(earlier)
	return fsutil.Write(h.proofPath(proof.Process), data)
}

// prune keeps the latest proofs whatever their process, since one in another container cannot be seen from here.
func (h Guard) prune(proofs []Proof) {
	const alwaysKept = 50
	for _, proof := range proofs[min(len(proofs), alwaysKept):] {
		now, alive := running.ProcessOf(proof.Process.PID)
		isGateway := running.GatewayIs(h.Home, proof.Process)
		if !isGateway && (!alive || !now.Is(proof.Process)) {
			_ = os.Remove(h.proofPath(proof.Process)) // the next start tries again
		}
	}
}

// Unloaded withdraws the proof of a process whose Hermes has dropped the plugin.
func (h Guard) Unloaded(pid int) error {
	process, _ := running.ProcessOf(pid)
	if err := os.Remove(h.proofPath(process)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// proofs lists those that can be read, the latest first. One that cannot be read proves nothing.
func (h Guard) proofs() (all []Proof) {
	entries, _ := os.ReadDir(h.proofDir())
	for _, entry := range entries {
		var proof Proof
		data, _ := os.ReadFile(filepath.Join(h.proofDir(), entry.Name()))
		if json.Unmarshal(data, &proof) == nil && proof.Version == proofVersion {
			all = append(all, proof)
		}
	}
	slices.SortFunc(all, func(a, b Proof) int { return b.At.Compare(a.At) })
	return all
}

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
func (h Guard) Coverage() Coverage {
	var c Coverage
	proofs, processes := h.proofs(), running.List(h.Home)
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
		isRunning: running.Any(h.Home), listed: len(processes),
		seesOpenFiles: running.SeesOpenFiles, isHidden: running.IsHidden(h.Home),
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
	var names []string
	for _, p := range processes {
		names = append(names, strings.TrimSpace(fmt.Sprintf("%s process %d", p.Kind, p.PID)))
	}
	return strings.Join(names, ", ")
}
