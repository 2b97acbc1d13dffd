package limits

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
	"herma/internal/settings"
)

const (
	// folder holds the marks, the marker and the last good limits.
	folder = "brakes"
	// markerFile tells the plugin that limits are on, for when herma does not answer.
	markerFile                    = "limits-on"
	lastGoodFile, lastGoodVersion = "last-good.json", 1
)

// config is the settings that are in force.
type config struct {
	limits []settings.Limit
	prices settings.Prices
	// pricesID changes with the prices.
	pricesID string
	owners   settings.Owners
	// timezone is the setting, which may be empty, and zone is the one in force.
	timezone string
	zone     *time.Location
	// mistake may have cost a limit. stale says that the last good limits stand in.
	mistake error
	stale   bool
	// unsaved says that the file of the last good limits is out of date.
	unsaved bool
	// markerErr says that the plugin would not know that limits are on.
	markerErr error
	stamp     string
}

func (c config) isOn() bool { return len(c.limits) > 0 }

// lastGood is the copy of the limits and prices that stands in while config.yaml has a mistake.
type lastGood struct {
	Version  int              `json:"version"`
	Limits   []settings.Limit `json:"limits"`
	Prices   map[string]rates `json:"prices"`
	Timezone string           `json:"timezone,omitempty"`
}

// rates is a settings.Price as it is stored.
type rates struct {
	Input      *float64 `json:"input"`
	Output     *float64 `json:"output"`
	CacheRead  *float64 `json:"cacheRead"`
	CacheWrite *float64 `json:"cacheWrite"`
}

func (b *Brakes) path(name string) string { return filepath.Join(b.store, folder, name) }

// settings returns those in force, and reads config.yaml again if it has changed. The caller holds b.mu.
func (b *Brakes) settings() config {
	path := filepath.Join(b.store, "config.yaml")
	if stamp := fsutil.Stamp(path); stamp != b.config.stamp {
		good, read := b.lastGood(), settings.Load(b.store)
		if read.IsBlank && len(good.Limits) > 0 { // as after a save on a full disk
			read.Limits.Err = fmt.Errorf("%s is empty or missing; to go without limits, write 'limits: {}' in it", path)
			read.Faults = append(read.Faults, read.Limits.Err)
		}
		b.config = b.withFallback(read, good)
		b.config.stamp = stamp
		b.config.markerErr = b.setMarker()
		if !b.config.isOn() && len(b.marksOf(firstZone)) > 0 {
			_, _ = b.remove(firstZone, func(Mark) bool { return true }) // if it stays, it serves the next limits
		}
	} else if b.config.isOn() {
		b.config.markerErr = b.setMarker()
	}
	b.followZone()
	return b.config
}

// lastGood takes what this process last had in force where the file is out of date or gone.
func (b *Brakes) lastGood() (good lastGood) {
	err := statefile.Load(b.path(lastGoodFile), &good, &good.Version, lastGoodVersion)
	switch {
	case err == nil && !b.config.unsaved:
		return good
	case b.config.mistake != nil && !b.config.stale: // what could be read of a file with a mistake
		return lastGood{}
	}
	return lastGoodOf(b.config)
}

func lastGoodOf(c config) lastGood {
	good := lastGood{Version: lastGoodVersion, Limits: c.limits, Timezone: c.timezone, Prices: map[string]rates{}}
	for model, price := range c.prices {
		good.Prices[model] = rates(price)
	}
	return good
}

// withFallback fills in what a mistake has cost, and saves limits that have none.
func (b *Brakes) withFallback(read settings.Settings, good lastGood) config {
	c := config{
		limits: read.Limits.List, timezone: read.Limits.Timezone, prices: settings.Prices{}, owners: read.Owners,
		mistake: read.Limits.Err,
	}
	if len(read.Faults) > 0 { // a mistyped price must not switch a dollar limit off
		for model, price := range good.Prices {
			c.prices[model] = settings.Price(price)
		}
	}
	maps.Copy(c.prices, read.Prices)
	table, _ := statefile.Encode(lastGoodOf(c).Prices) // they are plain numbers
	c.pricesID = fmt.Sprintf("%08x", crc32.ChecksumIEEE(table))
	switch {
	case c.mistake == nil:
		c.unsaved = b.saveLastGood(c) != nil
	case len(good.Limits) > 0:
		c.limits, c.timezone = slices.Clone(good.Limits), good.Timezone
		c.stale, c.unsaved = true, b.config.unsaved
	}
	return c
}

func (b *Brakes) saveLastGood(c config) error {
	if !c.isOn() {
		return removeIfThere(b.path(lastGoodFile))
	}
	data, err := statefile.Encode(lastGoodOf(c))
	if before, _ := os.ReadFile(b.path(lastGoodFile)); err != nil || bytes.Equal(before, data) {
		return err
	}
	if err := fsutil.MkdirAll(b.path("")); err != nil {
		return err
	}
	return fsutil.Edit(b.path(lastGoodFile), data) // other processes may be saving it too
}

func (b *Brakes) setMarker() error {
	switch {
	case !b.config.isOn():
		return removeIfThere(b.path(markerFile))
	case fsutil.Exists(b.path(markerFile)):
		return nil
	}
	return fsutil.Touch(b.path(markerFile))
}

func removeIfThere(path string) error { return fsutil.IgnoreMissing(os.Remove(path)) }

// current is settings for a caller that does not hold b.mu.
func (b *Brakes) current() config {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settings()
}

// Limits are those in force.
func (b *Brakes) Limits() []settings.Limit { return b.current().limits }

// Mistake is the one in config.yaml that may have cost a limit, or nil.
func (b *Brakes) Mistake() error { return b.current().mistake }

// AreOn reports whether a limit or a pause is set.
func (b *Brakes) AreOn() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.settings().isOn() || len(b.marksOf(Pause)) > 0
}

// Prepare makes the folder of the marks, which a full disk would refuse later.
func (b *Brakes) Prepare() error { return fsutil.MkdirAll(b.path("")) }
