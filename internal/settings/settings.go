// Package settings finds herma's own folder and reads the files in which users
// configure it: config.yaml and price tables.
//
// Reading is strict, because a mistyped key would silently leave a secret unredacted or a price wrong.
// Every fault names the file and the line. A fault in config.yaml costs only the feature that it belongs to.
package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"herma/internal/base/lists"
)

// version is the newest version of config.yaml that this program reads.
const version = 1

// Settings is what could be read of config.yaml.
type Settings struct {
	Redact Redaction
	Prices Prices
	Backup Backup
	Notify Notify
	Limits Limits
	Owners Owners
	Track  Track
	Page   Page
	// Faults are the mistakes in the file.
	Faults []error
	// IsBlank says that the file is missing, or holds nothing but white space.
	IsBlank bool
}

// Dir returns the folder of herma's own data: $HERMA_HOME, else herma in the
// platform's data folder. It need not exist.
func Dir(getenv func(string) string) (string, error) { return dirOn(runtime.GOOS, getenv) }

func dirOn(goos string, getenv func(string) string) (string, error) {
	if dir := strings.TrimSpace(getenv("HERMA_HOME")); dir != "" {
		return filepath.Abs(dir)
	}
	home := getenv("HOME")
	switch {
	case goos == "windows" && getenv("LOCALAPPDATA") != "":
		return filepath.Join(getenv("LOCALAPPDATA"), "herma"), nil
	case goos == "windows" && getenv("USERPROFILE") != "":
		return filepath.Join(getenv("USERPROFILE"), "AppData", "Local", "herma"), nil
	case goos == "windows":
	case filepath.IsAbs(getenv("XDG_DATA_HOME")): // the specification has a relative one ignored
		return filepath.Join(getenv("XDG_DATA_HOME"), "herma"), nil
	case goos == "darwin" && home != "":
		return filepath.Join(home, "Library", "Application Support", "herma"), nil
	case home != "":
		return filepath.Join(home, ".local", "share", "herma"), nil
	}
	return "", errors.New("cannot tell where to keep herma's data: set HERMA_HOME")
}

// Load reads config.yaml in dir. A missing file gives the defaults. A setting with a mistake keeps its default,
// unless that could lose or publish something: see Redaction.Err, Backup.KeepErr and Backup.UploadErr.
func Load(dir string) Settings {
	data, err := os.ReadFile(Path(dir))
	s := fromText(Path(dir), data, err)
	if s.Redact.Err != nil {
		s.Redact.useLastGood(dir)
	}
	return s
}

var defaultBackup = Backup{Daily: true, Encrypt: true, Keep: Keep{Days: 7, Weeks: 4, Months: 6}}

// defaultsText spells the defaults as config.yaml would.
func defaultsText() string {
	b, t := defaultBackup, defaultTrack
	return fmt.Sprintf(`version: %d
backup: {daily: %t, every: "off", encrypt: %t, include_herma: %t, keep: {days: %d, weeks: %d, months: %d}}
track: {keep_days: %d, max_mb: %d, max_file_mb: %d}
`, version, b.Daily, b.Encrypt, b.IncludeHerma, b.Keep.Days, b.Keep.Weeks, b.Keep.Months, t.KeepDays, t.MaxMB, t.MaxFileMB)
}

// fromText takes the content of config.yaml, or the error of reading it.
func fromText(path string, data []byte, err error) Settings {
	s := Settings{Backup: defaultBackup, Track: defaultTrack}
	s.IsBlank = errors.Is(err, fs.ErrNotExist) || err == nil && strings.TrimSpace(string(data)) == ""
	if s.IsBlank {
		return s
	}
	var sections []section
	if err == nil {
		sections, err = splitSections(path, data)
	}
	if err != nil {
		s.Faults, s.Limits.Err, s.Track.Err = []error{err}, err, err
		s.Redact.Err, s.Backup.KeepErr, s.Backup.UploadErr, s.Notify.Err = err, err, err, err
	}
	seen := map[string]bool{}
	for _, section := range sections {
		if seen[section.name] && section.err == nil {
			section.err = section.errorf(section.key, "%s is given twice", section.name)
		}
		seen[section.name] = true
		s.read(section)
	}
	if s.Backup.UploadErr != nil {
		s.Backup.NamesBucket = strings.Contains(commentLine().ReplaceAllString(string(data), ""), "s3://")
	}
	return s
}

// Warnings tells of the faults, and of what stands in for the user's patterns.
func (s Settings) Warnings() []string {
	warnings := lists.Map(s.Faults, error.Error)
	if s.Redact.Stale {
		warnings = append(warnings, "the last good redact.patterns are used until config.yaml is mended")
	} else if s.Redact.Err != nil {
		warnings = append(warnings, "without your redact.patterns, nothing is exported, shared or pushed")
	}
	return warnings
}

// read applies one section, and notes its faults against the features that they affect.
func (s *Settings) read(section section) {
	var faults []error
	switch {
	case section.err != nil:
		faults = []error{section.err}
	case section.name == "version":
	case section.name == "redact":
		faults = section.redaction(section.value, &s.Redact)
	case section.name == "limits":
		faults = section.limits(section.value, &s.Limits)
	case section.name == "owners":
		faults = split(listOf(section.file, (*[]string)(&s.Owners), section.owner)(section.value))
	case section.name == "prices":
		s.Prices, faults = section.prices(section.value)
	case section.name == "backup":
		faults = section.backup(section.value, &s.Backup)
	case section.name == "track":
		faults = section.track(section.value, &s.Track)
	case section.name == "page":
		faults = section.page(section.value, &s.Page)
	case section.name == "notify":
		faults = section.notify(section.value, &s.Notify)
	default:
		known := []string{"version", "redact", "prices", "backup", "notify", "limits", "owners", "track", "page"}
		section.err = section.unknownKey(section.key, known)
		faults = []error{section.err}
	}
	if len(faults) == 0 {
		return
	}
	s.Faults = append(s.Faults, faults...)
	// A misspelt name or a wrong indent puts a feature's keys into another section.
	if section.mentions(limitKeys()) {
		s.Limits.Err = faults[0]
	}
	if section.mentions(redactionKeys()) {
		s.Redact.Err = faults[0]
	}
	if section.mentions(trackKeys()) {
		s.Track.Err = faults[0]
	}
	if section.mentions(notifyKeys()) {
		s.Notify.Err = faults[0]
	}
	backupWasRead := section.name == "backup" && section.err == nil
	if !backupWasRead && section.mentions(backupKeys()) {
		s.Backup.KeepErr, s.Backup.UploadErr = faults[0], faults[0]
	}
}

func (f file) checkVersion() error {
	return f.pairs(f.root, func(key, value *yaml.Node) error {
		if foldKey(key.Value) != "version" {
			return nil
		}
		v, err := strconv.Atoi(value.Value) // with or without quotes
		if err != nil || v < 1 {
			return f.errorf(value, "version must be a whole number from 1 up")
		}
		if v > version {
			return f.errorf(value, "version %d is newer than this herma reads (%d): upgrade herma", v, version)
		}
		return nil
	})
}
