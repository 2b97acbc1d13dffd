package ingest

import (
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes/hermestest"
)

func (r rig) neverHolds(secret string) {
	r.Helper()
	if strings.Contains(r.snapshot(), secret) {
		r.Errorf("the store holds %s", secret)
	}
}

func TestRotatedKeyStaysRedacted(t *testing.T) {
	t.Parallel()
	const key = "plain9Value7Without4Prefix"
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	env := filepath.Join(filepath.Dir(db.Path), ".env")
	r.write(env, "MY_TOKEN="+key+"\n")
	db.Tool(
		"",
		"write_file",
		fields{"path": key, "content": key + "\n"},
		fields{"bytes_written": len(key) + 1, "error": nil, "_warning": key},
	)
	r.expect(db.Path, "imported:1")
	body := r.body("s")
	r.write(env, "MY_TOKEN=another5Value3Altogether\n")
	db.Turn("the old one was "+key, "noted")
	db.Set("title = ?", key)
	r.expect(db.Path, "extended:1")
	db.Exec("UPDATE messages SET content = 'rewritten' WHERE content = 'noted'")
	r.expect(db.Path, "revised:1")
	r.holds(r.text("s"), body)
	r.holds(r.text("s"), "the old one was [REDACTED:MY_TOKEN]")
	r.neverHolds(key)
}

func TestSecretLearntLaterLeavesOldLogs(t *testing.T) {
	t.Parallel()
	const key = "pasted8Into2The6Chat"
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("save "+key+" and ticket-4711, not ticket-0000", "first")
	db.Tool("", "t", fields{"n": 1.5, "key": key}, fields{"error": key})
	r.expect(db.Path, "imported:1")
	db.Exec("UPDATE messages SET content = 'second' WHERE content = 'first'")
	r.expect(db.Path, "revised:1")

	r.write(filepath.Join(filepath.Dir(db.Path), ".env"), "MY_TOKEN="+key+"\n")
	r.write(
		filepath.Join(r.Dir(), "config.yaml"),
		"redact:\n  patterns:\n    - {label: ticket, regexp: 'ticket-\\d+'}\n  allow: ['ticket-0+']\n",
	)
	r.holds(r.expect(db.Path, "reredacted:2 unchanged:1").Sessions[0].Note, "the head hash was")
	r.neverHolds(key)
	r.holds(r.text("s@1"), "save [REDACTED:MY_TOKEN] and [REDACTED:ticket], not ticket-0000")

	db.Turn("b", "B")
	r.expect(db.Path, "extended:1")
	fresh := newRig(t)
	fresh.write(filepath.Join(fresh.Dir(), "config.yaml"), "redact:\n  patterns:\n    - {label: ticket, regexp: 'ticket-4711'}\n")
	fresh.expect(db.Path, "imported:1")
	if fresh.text("s") != r.text("s") {
		t.Errorf("got\n%s\nwant\n%s", r.text("s"), fresh.text("s"))
	}
}

func TestRedactingAgainNeverHidesTampering(t *testing.T) {
	t.Parallel()
	r, db := newRig(t), hermestest.New(t, "0.19.0")
	db.Turn("pasted8Into2The6Chat", "true words")
	r.expect(db.Path, "imported:1")
	r.write(r.logPath(), strings.Replace(r.text("s"), "true words", "fake words", 1))
	r.write(filepath.Join(filepath.Dir(db.Path), ".env"), "MY_TOKEN=pasted8Into2The6Chat\n")
	r.holds(r.run(db.Path, Options{}).Sessions[0].Note, "holds a secret")
	if r.open("s").Verify().OK {
		t.Error("the change no longer shows")
	}
}
