package audit

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/homefiles"
	"herma/internal/record/secrets"
	"herma/internal/redact"
)

// maxScanned is how much of each file is searched for secrets.
const maxScanned = 16 << 20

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
		info, err := os.Stat(file)
		if err != nil || info.Mode()&0o066 == 0 {
			continue
		}
		// Inside a closed home, config.yaml and folders may be open: the one is often shared on purpose, and Hermes
		// makes the others with the usual mode.
		isConfig := file == a.home.ConfigPath()
		if !open && (isConfig || info.IsDir()) {
			continue
		}
		fix := "chmod 600 "
		if info.IsDir() {
			fix = "chmod 700 "
		}
		problem := fmt.Sprintf("has mode %04o, and may hold secrets", info.Mode().Perm())
		a.addAbout(file, "file-mode", seriousIf(open && !isConfig), problem, fix+file)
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
	known, problems := secrets.Of(a.home)
	for _, problem := range problems {
		// The guard's settings report what is wrong with config.yaml.
		if fault, ok := errors.AsType[*conf.FileError](problem); !ok || fault.Path != a.home.ConfigPath() {
			a.add("config", Warning, problem.Error(), "mend that line")
		}
	}
	redactor, _ := redact.New(redact.Rules{}.Knowing(known...)) // without patterns it cannot fail
	for _, folder := range []string{"logs", "skills", "memories"} {
		_ = filepath.WalkDir(filepath.Join(a.home.Dir, folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				a.scan(path, known, redactor, folder == "skills")
			}
			return nil
		})
	}
}

func (a *audited) scan(path string, known secrets.Known, redactor *redact.Redactor, inSkill bool) {
	text, found := fsutil.Head(path, maxScanned), redact.Counts{}
	redactor.Text(text, found)
	if len(found) == 0 {
		return
	}
	var names []string
	for _, secret := range known {
		if len(redact.Spellings(secret.Value)) > 0 && strings.Contains(text, secret.Value) {
			names = append(names, secret.Name)
		}
	}
	// The looser shapes, and any shape in a skill, are as a rule examples.
	shapes := slices.DeleteFunc(slices.Sorted(maps.Keys(found)), func(label string) bool {
		return inSkill || slices.Contains([]string{"assignment", "bearer", "url-credentials"}, label)
	})
	if len(names) > 0 {
		a.addAbout(path, "stray-secret", Serious, "holds the value of "+strings.Join(names, ", "),
			"take it out ('herma redact FILE' prints the file without it), and rotate the key")
	} else if len(shapes) > 0 {
		a.addAbout(path, "stray-secret", Warning, "holds what looks like a secret: "+strings.Join(shapes, ", "),
			"take it out, and rotate the key")
	}
}
