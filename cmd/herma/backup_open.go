package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"filippo.io/age"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"herma/internal/backup"
	"herma/internal/backup/archive"
	"herma/internal/base/s3"
)

func identityFlag(cmd *cobra.Command, files *[]string) {
	cmd.Flags().StringArrayVar(files, "identity", nil, "decrypt with the age key in this `FILE`")
}

// archiveKeys has the keys in the files of --identity, and asks for a passphrase if one is needed.
func (a *app) archiveKeys(identityFiles []string) (archive.Keys, error) {
	keys := archive.Keys{Passphrase: sync.OnceValues(func() (string, error) { return a.passphrase("Passphrase: ") })}
	for _, name := range identityFiles {
		f, err := os.Open(name)
		if err != nil {
			return keys, err
		}
		identities, err := age.ParseIdentities(f)
		_ = f.Close()
		if err != nil { // its message may quote the key
			return keys, fmt.Errorf("%s is not a key file such as age-keygen writes", name)
		}
		keys.Identities = append(keys.Identities, identities...)
	}
	return keys, nil
}

// passphrase is $HERMA_PASSPHRASE, or else what the user types.
func (a *app) passphrase(prompt string) (string, error) {
	if passphrase := a.getenv("HERMA_PASSPHRASE"); passphrase != "" {
		return passphrase, nil
	}
	fd := int(a.in.Fd())
	state, err := term.MakeRaw(fd)
	if err != nil {
		return "", errors.New("a passphrase is needed, and there is no terminal to ask on: set HERMA_PASSPHRASE")
	}
	defer func() { _ = term.Restore(fd, state) }()
	// Unlike term.ReadPassword, a Terminal ends on Ctrl-C while signals are being caught.
	typed, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.in, unbuffered{a.err}}, "").ReadPassword("\r\x1b[K" + prompt)
	if errors.Is(err, io.EOF) {
		return "", context.Canceled
	}
	if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	}
	return typed, err
}

// openArchive opens a file or s3://bucket/key. The size is 0 if it is not known.
func (a *app) openArchive(ctx context.Context, name string) (io.ReadCloser, int64, error) {
	if s3.IsURL(name) {
		body, err := a.openUploaded(ctx, name)
		return body, 0, err
	}
	info, err := os.Stat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return a.openKept(name)
	case err != nil:
		return nil, 0, err
	case info.IsDir():
		return nil, 0, fmt.Errorf("%s is a folder: name a backup ('herma backup ls' lists them)", name)
	}
	f, err := os.Open(name)
	return f, info.Size(), err
}

// openUploaded opens an object, and says what to do with the address of a folder.
func (a *app) openUploaded(ctx context.Context, url string) (io.ReadCloser, error) {
	const hint = "'herma restore latest --from %s' chooses among the backups there"
	if backup.IsFolder(url) {
		return nil, fmt.Errorf("%s is a folder: add the name of a backup. "+hint, url, url)
	}
	body, err := s3.Open(ctx, url, a.getenv)
	switch {
	case !errors.Is(err, s3.ErrNoSuchKey):
		return body, err
	case strings.Contains(url, ".tar.zst"):
		return nil, fmt.Errorf("%w. "+hint, err, url[:strings.LastIndex(url, "/")])
	}
	return nil, fmt.Errorf("%w. If that is a folder, "+hint, err, url)
}

// openKept opens the listed backup that has the file name.
func (a *app) openKept(name string) (io.ReadCloser, int64, error) {
	if b, err := a.backups(); err == nil {
		kept, _ := b.List() // 'backup ls' tells what cannot be read
		kept = slices.DeleteFunc(kept, func(i backup.Info) bool { return filepath.Base(i.Path) != name })
		if len(kept) > 1 {
			return nil, 0, fmt.Errorf("several backups are named %s: give the whole path ('herma backup ls' lists them)", name)
		}
		if len(kept) == 1 {
			f, err := os.Open(kept[0].Path)
			return f, kept[0].Size, err
		}
	}
	return nil, 0, fmt.Errorf("%s: %w ('herma backup ls' lists the backups)", name, syscall.ENOENT)
}
