package guard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/hermes/plugin"
	"herma/internal/hermes/running"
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

// ForBrakes returns a Guard whose proofs say that a process has loaded the brakes, which also work without the guard.
func (g Guard) ForBrakes() Guard {
	g.proofFolder = "brakes-loaded"
	return g
}

// proofDir holds the proofs of this home, one file for each process.
func (g Guard) proofDir() string {
	sum := sha256.Sum256([]byte(fsutil.RealPath(g.Home.Dir)))
	return filepath.Join(g.Store.Dir(), cmp.Or(g.proofFolder, "guard-loaded"), fmt.Sprintf("%x", sum[:8]))
}

func (g Guard) proofPath(p running.Process) string {
	return filepath.Join(g.proofDir(), fmt.Sprintf("%d-%d.json", p.PID, p.Start))
}

// Loaded stores the proof of a process, and clears away those of processes that have ended.
func (g Guard) Loaded(pid int, proof Proof) error {
	if g.Getenv(plugin.TrialVariable) != "" {
		return nil
	}
	proof.Version = proofVersion
	proof.At = g.Now().UTC()
	proof.Process, _ = running.ProcessOf(pid)
	earlier := g.proofs()
	isChecked := func(p Proof) bool { return p.Checked && p.Process.Is(proof.Process) }
	if !proof.Checked && slices.ContainsFunc(earlier, isChecked) {
		return nil // a slow start reports after the first tool call
	}
	g.prune(earlier)
	return statefile.Save(g.proofPath(proof.Process), proof)
}

// prune keeps the latest proofs whatever their process, since one in another container cannot be seen from here.
func (g Guard) prune(proofs []Proof) {
	const alwaysKept = 50
	for _, proof := range proofs[min(len(proofs), alwaysKept):] {
		now, alive := running.ProcessOf(proof.Process.PID)
		isGateway := running.GatewayIs(g.Home, proof.Process)
		if !isGateway && (!alive || !now.Is(proof.Process)) {
			_ = os.Remove(g.proofPath(proof.Process)) // the next start tries again
		}
	}
}

// Unloaded withdraws the proof of a process whose Hermes has dropped the plugin.
func (g Guard) Unloaded(pid int) error {
	process, _ := running.ProcessOf(pid)
	return fsutil.IgnoreMissing(os.Remove(g.proofPath(process)))
}

// proofs lists those that can be read, the latest first. One that cannot be read proves nothing.
func (g Guard) proofs() (all []Proof) {
	entries, _ := os.ReadDir(g.proofDir())
	for _, entry := range entries {
		var proof Proof
		err := statefile.Load(filepath.Join(g.proofDir(), entry.Name()), &proof, &proof.Version, proofVersion)
		if err == nil && proof.Version == proofVersion {
			all = append(all, proof)
		}
	}
	slices.SortFunc(all, func(a, b Proof) int { return b.At.Compare(a.At) })
	return all
}
