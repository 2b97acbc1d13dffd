package backup

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"herma/internal/settings"
)

// A policy picks the backups to keep. It gets them newest first.
type policy func([]Info) (keep []bool)

func lastN(n int) policy {
	return func(backups []Info) []bool {
		keep := make([]bool, len(backups))
		for i := range keep {
			keep[i] = i < n
		}
		return keep
	}
}

// calendar keeps the newest, and the last of each of so many days, weeks and months. Only periods
// with a backup count, so time alone removes nothing.
func calendar(k settings.Keep) policy {
	return func(backups []Info) []bool {
		keep := lastN(1)(backups)
		mark := func(most int, period func(time.Time) string) {
			seen := map[string]bool{}
			for i, b := range backups {
				if name := period(b.Created.Local()); !seen[name] && len(seen) < most {
					seen[name], keep[i] = true, true
				}
			}
		}
		mark(k.Days, func(t time.Time) string { return t.Format(time.DateOnly) })
		mark(k.Weeks, func(t time.Time) string { return fmt.Sprint(t.ISOWeek()) })
		mark(k.Months, func(t time.Time) string { return t.Format("2006-01") })
		return keep
	}
}

// lost names the parts of a home that shrank to less than half between two backups.
func lost(before, after *Contents) (parts []string) {
	if before == nil || after == nil {
		return nil
	}
	for _, part := range slices.Sorted(maps.Keys(before.parts)) {
		if after.parts[part]*2 < before.parts[part] {
			parts = append(parts, part)
		}
	}
	return parts
}

// kind tells apart backups that cannot stand in for each other. The host counts only in a folder
// that machines may share, since a container's name changes at every start.
func (i *Info) kind(shared bool) string {
	c := i.Contents
	if c == nil {
		return "encrypted"
	}
	kind := fmt.Sprint(c.Home, c.IncludesSecrets, c.NoSessions, c.Excluded)
	if shared {
		kind += c.Host
	}
	return kind
}

// surplus returns what a policy does not keep of backups that are sorted oldest first.
//
// Wherever the home was emptied a new series starts, and each series is thinned by itself, so that no
// number of later backups pushes out the earlier ones. The first of a later series stays too, as the
// proof of the break once the home has grown again.
func surplus(backups []Info, keep policy) (extra []Info) {
	for end, start := len(backups), len(backups)-1; start >= 0; start-- {
		if start > 0 && lost(backups[start-1].Contents, backups[start].Contents) == nil {
			continue
		}
		series := slices.Clone(backups[start:end])
		slices.Reverse(series)
		for i, kept := range keep(series) {
			if !kept && (start == 0 || i < len(series)-1) {
				extra = append(extra, series[i])
			}
		}
		end = start
	}
	return extra
}

// thin removes the backups of the result's kind, in its folder, that the policy does not keep.
func (r *Result) thin(b *Backups, keep policy) {
	dir := filepath.Dir(r.Path)
	shared := dir != b.inHome() && !r.Daily
	backups, err := listFolder(dir)
	if dir == b.inHome() {
		backups, err = b.listKept()
	}
	newest := slices.IndexFunc(backups, func(i Info) bool { return i.Path == r.Path })
	if err != nil || newest < 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf("no old backup was removed, because %s cannot be listed", dir))
		return
	}
	// Those that claim to be from the future stay, and cannot push out the new one.
	kind := backups[newest].kind(shared)
	backups = slices.DeleteFunc(backups[:newest+1], func(i Info) bool { return i.Problem != "" || i.kind(shared) != kind })
	if n := len(backups); n > 1 {
		if parts := lost(backups[n-2].Contents, backups[n-1].Contents); parts != nil {
			r.emptied = fmt.Sprintf("the home has lost most of its %s since %s, so the backups up to that one are kept", strings.Join(parts, ", "), backups[n-2].Path)
			r.Warnings = append(r.Warnings, r.emptied)
		}
	}
	for _, old := range surplus(backups, keep) {
		err := os.Remove(old.Path)
		if err == nil && old.Copy != "" {
			err = os.Remove(old.Copy)
		}
		if err != nil {
			r.Warnings = append(r.Warnings, err.Error())
		} else {
			r.Removed = append(r.Removed, old.Path)
		}
	}
}
