package hermes

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/hermes/conf"
)

// ConfigPath is the home's config.yaml.
func (h Home) ConfigPath() string { return filepath.Join(h.Dir, "config.yaml") }

// Config reads config.yaml. A missing file is an empty one.
func (h Home) Config() (conf.Setting, error) {
	text, err := fsutil.ReadText(h.ConfigPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return conf.Setting{}, err
	}
	config, err := conf.ParseConfig(text)
	if err != nil {
		err = fmt.Errorf("%s: %w", h.ConfigPath(), err)
	}
	return config, err
}

// SessionRetention is how long Hermes keeps an ended session, from 0.20.6, unless sessions.auto_prune is off.
func (h Home) SessionRetention() time.Duration {
	config, _ := h.Config() // Hermes takes the defaults for a broken one
	days, err := strconv.Atoi(config.Get("sessions.retention_days").String())
	if err != nil {
		days = 90
	}
	return time.Duration(days) * 24 * time.Hour
}

// Env reads .env, which overrides the process's own variables. An unreadable one sets nothing.
func (h Home) Env(getenv func(string) string) conf.Env {
	var text string
	if path := filepath.Join(h.Dir, ".env"); fsutil.IsFile(path) {
		text, _ = fsutil.ReadText(path)
	}
	return conf.ParseEnv(text, getenv)
}
