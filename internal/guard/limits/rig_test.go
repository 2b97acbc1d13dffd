package limits

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/record/eventlog"
)

var zone = time.FixedZone("east", 2*3600)

// A rig is a store and a home with the job brief, on a clock that stands still.
type rig struct {
	*Brakes
	t    *testing.T
	home hermes.Home
	at   time.Time
}

// A token of the model m costs a tenth of a cent.
const prices = "prices: {m: {input: 1000, output: 1000, cacheRead: 1000}}\n"

func newRig(t *testing.T, limits string) *rig {
	r := &rig{t: t, home: hermes.At(t.TempDir()), at: time.Date(2026, 3, 10, 12, 0, 0, 0, zone)}
	r.Brakes = Open(t.TempDir(), func() time.Time { return r.at }, zone)
	r.write(filepath.Join(r.home.Dir, "cron/jobs.json"), `{"jobs": [{"id": "abc123", "name": "brief"}]}`)
	r.configure(prices + "limits: " + limits)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(path, text string) {
	r.t.Helper()
	r.must(cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func (r *rig) configure(text string) { r.write(filepath.Join(r.store, "config.yaml"), text) }

// restart stands for another process.
func (r *rig) restart() { r.Brakes = Open(r.store, r.now, zone) }

// begin starts a run in a session.
func (r *rig) begin(session string) Call {
	r.at = r.at.Add(time.Second)
	run := fmt.Sprint(session, ":", r.at.Unix())
	return Call{
		Run:      run,
		Turn:     run,
		Began:    float64(r.at.Unix()),
		Sessions: []string{session},
		Model:    "m",
		Usage:    &eventlog.Usage{Input: 60, CacheRead: 40},
	}
}

func (r *rig) beginJob() Call { return r.begin("cron_abc123_" + r.at.Format("20060102_150405")) }

func subagentOf(c Call) Call {
	c.Turn, c.Sessions = "child", []string{c.Sessions[0], "child"}
	return c
}

// call makes a model call if it may, and returns the refusal if not.
func (r *rig) call(c Call) string {
	verdict, _ := r.BeforeModel(r.home, c)
	if verdict.Refusal == "" && verdict.Count {
		_ = r.AfterModel(r.home, c)
	}
	return verdict.Refusal
}

// expect makes calls, of which just so many must pass before one is refused with the text. With no text, none must be.
func (r *rig) expect(c Call, passing int, text string) (refusal string) {
	r.t.Helper()
	for i := range passing {
		if refusal := r.call(c); refusal != "" {
			r.t.Fatalf("call %d: %s", i+1, refusal)
		}
	}
	if text != "" {
		if refusal = r.call(c); !strings.Contains(refusal, text) {
			r.t.Fatalf("got %q, want %q", refusal, text)
		}
	}
	return refusal
}

// expectFindings compares the severities and ids.
func (r *rig) expectFindings(want string) {
	r.t.Helper()
	var got []string
	findings := r.Status(Family(r.home)).Findings
	for _, f := range findings {
		got = append(got, strings.TrimSpace(fmt.Sprint(f.Severity, " ", f.ID)))
	}
	if strings.Join(got, ", ") != want {
		r.t.Errorf("got %q, want %q\n%+v", got, want, findings)
	}
}

func (r *rig) mark(kind Kind, name string, length time.Duration) {
	r.t.Helper()
	_, err := r.Set(kind, name, length)
	r.must(err)
}
