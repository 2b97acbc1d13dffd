package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"herma/internal/hermes/hermestest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// writeSigningKey writes an SSH key and its public half, always the same.
func writeSigningKey(t *testing.T, path string) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	private, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	must(t, os.WriteFile(path, pem.EncodeToMemory(private), 0o600))
	must(t, os.WriteFile(path+".pub", ssh.MarshalAuthorizedKey(public), 0o600))
}

// unpackSample unpacks what testdata/released/make.sh made, and points the paths in its JSON files at the new place.
func unpackSample(t *testing.T, name string) (dir string) {
	const madeIn = "/srv/sample"
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	packed, err := os.ReadFile(filepath.Join("testdata", "released", name))
	must(t, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(packed))
	must(t, err)
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		must(t, err)
		path := filepath.Join(dir, header.Name)
		if header.Typeflag == tar.TypeDir {
			must(t, os.MkdirAll(path, 0o700))
			continue
		}
		data, err := io.ReadAll(files)
		must(t, err)
		if filepath.Ext(path) == ".json" {
			data = bytes.ReplaceAll(data, []byte(madeIn), []byte(filepath.ToSlash(dir)))
		}
		must(t, os.WriteFile(path, data, header.FileInfo().Mode()))
		must(t, os.Chtimes(path, header.ModTime, header.ModTime))
	}
}

func TestWhatAReleaseStoredStillOpens(t *testing.T) {
	t.Parallel()
	dir := unpackSample(t, "42810c0.tar.gz")
	store, database := filepath.Join(dir, "store"), filepath.Join(dir, ".hermes", "state.db")
	expect := func(line, want string) {
		t.Helper()
		cmd := herma(t, store, database, strings.Fields(line)...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("herma %s: %v, and no %q in:\n%s", line, err, want, out)
		}
	}
	fileHolds := func(name, want string) {
		t.Helper()
		if got, _ := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
			t.Errorf("%s holds %q, not %q", name, got, want)
		}
	}

	// The record is whole, signed, and needs no revision. The removed session stays removed.
	before := logs(t, store)
	expect("import --recheck", "3 sessions already imported, 1 session removed earlier")
	expect("verify --all --signers key.pub", "3 logs verified")
	if after := logs(t, store); after != before {
		t.Errorf("the logs were\n%sand are\n%s", before, after)
	}
	expect("guard log", "git reset --hard")
	expect("debug show bundle.tar.gz config.yaml", "default: large")

	// Its backups restore, and its last restore can be undone.
	expect("backup verify backup.tar.zst", "ok")
	expect("restore backup.tar.zst --home fresh", "Restored")
	fileHolds("fresh/.env", "MY_TOKEN=q7Rw2-sample-9xKp4Zt\n")
	expect("restore encrypted.tar.zst.age --identity age.key --home decrypted", "Restored")
	fileHolds("decrypted/memories/MEMORY.md", "Likes tea.")
	must(t, os.Rename(filepath.Join(store, "restores"), filepath.Join(store, "restores-since")))
	must(t, os.Rename(filepath.Join(dir, "restores"), filepath.Join(store, "restores")))
	fileHolds("other/SOUL.md", "Kind.")
	expect("restore --undo --home other", "")
	fileHolds("other/SOUL.md", "Curt.")

	// The record goes on growing, and still knows a secret that has left the home.
	must(t, os.Remove(filepath.Join(dir, ".hermes", ".env")))
	db := hermestest.Open(t, database)
	db.Session, _, _ = strings.Cut(before, " ")
	db.Turn("use q7Rw2-sample-9xKp4Zt", "done")
	db.Close()
	expect("import", "the session grew after it was signed")
	expect("grep -F use", "use [REDACTED:MY_TOKEN]")
}
