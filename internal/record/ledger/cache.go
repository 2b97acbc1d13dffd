package ledger

import (
	"io"
	"path/filepath"
	"time"

	"herma/internal/base/fsutil"
	"herma/internal/base/statefile"
)

// cacheEvery is how many lines a process may have to read at its start before it renews the cache.
const cacheEvery = 2000

// cacheVersion is that of totals.json. Any other is made anew.
const cacheVersion = 2

// cache is totals.json: the totals up to an offset in each file.
type cache struct {
	Version int `json:"version"`
	// Offsets are those of the zone from UTC, a month ago and now. Another zone has other days.
	Offsets [2]int  `json:"zoneOffsets"`
	Files   [2]file `json:"files"`
	Totals  *Totals `json:"totals"`
}

func (l *Ledger) cachePath() string { return filepath.Join(l.dir, "totals.json") }

func (l *Ledger) zoneOffsets(now time.Time) (offsets [2]int) {
	_, offsets[0] = now.AddDate(0, -1, 0).In(l.zone).Zone()
	_, offsets[1] = now.In(l.zone).Zone()
	return offsets
}

// loadCache takes the cached totals if they are of the same files and days.
func (l *Ledger) loadCache(now time.Time) {
	c := cache{Totals: NewTotals(l.zone)}
	err := statefile.Load(l.cachePath(), &c, &c.Version, cacheVersion)
	isOfFiles := c.Files[0].Name == l.files[0].Name && c.Files[1].Name == l.files[1].Name
	if err == nil && c.Version == cacheVersion && isOfFiles && c.Offsets == l.zoneOffsets(now) && c.isWhole() {
		l.files, l.totals = c.Files, c.Totals
	}
}

func (c cache) isWhole() bool {
	t := c.Totals
	return t != nil && t.Periods != nil && t.Runs != nil && t.Accounts != nil && t.Jobs != nil && t.Models != nil &&
		t.Stops != nil && c.Files[0].Offset >= 0 && c.Files[1].Offset >= 0
}

// saveCache ignores a failure, which only makes the next start slower.
func (l *Ledger) saveCache(now time.Time) {
	_ = fsutil.Stream(l.cachePath(), func(out io.Writer) error {
		data, err := statefile.Encode(cache{Version: cacheVersion, Offsets: l.zoneOffsets(now), Files: l.files, Totals: l.totals})
		if err == nil {
			_, err = out.Write(data)
		}
		return err
	})
}
