package secrets

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"herma/internal/hermes"
	"herma/internal/record/store"
)

func TestCopyKeepsAllElse(t *testing.T) {
	var out strings.Builder
	in := "a\r\n\xff k3y-value\n-----BEGIN PRIVATE KEY-----\n" + strings.Repeat("MIIE", 16) + "\n-----END PRIVATE KEY-----\nend"
	if err := (Known{{Name: "K", Value: "k3y-value"}}).Copy(
		&out,
		strings.NewReader(in),
		store.New(t.TempDir()),
	); err != nil ||
		out.String() != "a\r\n\xff <redacted:K>\n[REDACTED:private-key]\nend" {
		t.Errorf("%q, %v", out.String(), err)
	}
}

func TestPublishingNeedsEveryFileOfSecrets(t *testing.T) {
	dir, st := t.TempDir(), store.New(t.TempDir())
	homes, env := []hermes.Home{hermes.At(dir)}, filepath.Join(dir, ".env")
	if err := errors.Join(os.WriteFile(env, []byte("DB_PASSWORD=plain-4711-value\n"), 0o600),
		os.WriteFile(filepath.Join(dir, "auth.json"), []byte("{"), 0o600)); err != nil {
		t.Fatal(err)
	}
	redactor, warnings, err := ForPublishing(st, homes)
	if err != nil || len(warnings) != 1 || redactor.Text("plain-4711-value", nil) != "[REDACTED:DB_PASSWORD]" {
		t.Fatalf("with a file that does not parse: %v, %v", warnings, err)
	}
	denied := fmt.Errorf("look for secrets: %w", &fs.PathError{Op: "open", Path: env, Err: fs.ErrPermission})
	if err := Unreadable(append(warnings, denied)); err == nil || !strings.Contains(err.Error(), env) {
		t.Errorf("got %v", err)
	}
	_ = os.Chmod(env, 0)
	if _, err := os.ReadFile(env); err == nil {
		return // root reads any file
	}
	if _, _, err := ForPublishing(st, homes); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %v", err)
	}
}
