package audit

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"herma/internal/hermes/homefiles"
	"herma/internal/redact"
)

// MaxScanned is how much of each file is searched for secrets.
const MaxScanned = 16 << 20

func (a *audited) modes() {
	info, err := os.Stat(a.home.Dir)
	if err != nil || runtime.GOOS == "windows" { // which has no such modes
		return
	}
	open := info.Mode()&0o011 != 0
	if open {
		a.add("file-mode", Warning, "other users can enter "+a.home.Dir, "chmod 700 "+a.home.Dir)
	}
	for _, file := range a.secretFiles() {
		// config.yaml is often shared on purpose, and inside a closed home it is out of reach.
		if info, err := os.Stat(file); err == nil && info.Mode()&0o066 != 0 && (open || file != a.home.ConfigPath()) {
			fix := "chmod 600 "
			if info.IsDir() {
				if !open { // Hermes makes such folders with the usual mode
					continue
				}
				fix = "chmod 700 "
			}
			severity := map[bool]Severity{true: Serious, false: Warning}[open && file != a.home.ConfigPath()]
			a.add("file-mode", severity, fmt.Sprintf("%s has mode %04o, and may hold secrets", file, info.Mode().Perm()), fix+file)
		}
	}
}

// secretFiles returns the home's settings that hold keys, and its credential stores, some of which are folders.
func (a *audited) secretFiles() []string {
	files := a.home.SecretFiles()
	for _, pattern := range homefiles.SecretPatterns() {
		names, _ := fs.Glob(os.DirFS(a.home.Dir), pattern) // the patterns are well formed
		for _, name := range names {
			file := filepath.Join(a.home.Dir, name)
			isCovered := func(known string) bool { return known == file || filepath.Dir(known) == file }
			if homefiles.Classify(name).IsSecret() && !slices.ContainsFunc(files, isCovered) {
				files = append(files, file)
			}
		}
	}
	return files
}

// straySecrets looks for the home's secrets, and for vendors' keys, where none belongs.
func (a *audited) straySecrets() {
	secrets, problems := a.home.Secrets()
	for _, problem := range problems {
		if !strings.Contains(problem.Error(), a.home.ConfigPath()) { // which the guard's settings report
			a.add("config", Warning, problem.Error(), "mend that line")
		}
	}
	var rules redact.Rules
	for _, secret := range secrets {
		rules.Known = append(rules.Known, redact.Fingerprints(nil, secret.Secret)...)
	}
	redactor, _ := redact.New(rules)
	for _, folder := range []string{"logs", "skills", "memories"} {
		_ = filepath.WalkDir(filepath.Join(a.home.Dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return nil
			}
			text, found := head(path), redact.Counts{}
			redactor.Text(text, found)
			if len(found) == 0 {
				return nil
			}
			var names []string
			for _, secret := range secrets {
				if len(redact.Spellings(secret.Value)) > 0 && strings.Contains(text, secret.Value) {
					names = append(names, secret.Name)
				}
			}
			// The looser shapes, and any shape in a skill, are as a rule examples.
			maps.DeleteFunc(found, func(label string, _ int) bool {
				return folder == "skills" || slices.Contains([]string{"assignment", "bearer", "url-credentials"}, label)
			})
			if len(names) > 0 {
				a.add("stray-secret", Serious, path+" holds the value of "+strings.Join(names, ", "), "take it out ('herma redact FILE' prints the file without it), and rotate the key")
			} else if len(found) > 0 {
				a.add("stray-secret", Warning, path+" holds what looks like a secret: "+strings.Join(slices.Sorted(maps.Keys(found)), ", "), "take it out, and rotate the key")
			}
			return nil
		})
	}
}

func head(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe would wait for its writer
		return ""
	}
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	data, _ := io.ReadAll(io.LimitReader(file, MaxScanned))
	return string(data)
}
