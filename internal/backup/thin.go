package backup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"herma/internal/backup/archive"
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

// canReplace reports whether a new backup can stand in for an older one. The machine counts only in a folder
// that machines may share, since a container's name changes at every start.
func (i *Info) canReplace(old *Info, shared bool) bool {
	a, b := i.Contents, old.Contents
	if a == nil || b == nil { // damaged, or encrypted and not in the ledger
		return false
	}
	sameHome := a.Home == b.Home && a.Profile == b.Profile
	sameMachine := a.Host == b.Host && (a.origin == b.origin || b.origin == "") // older manifests have no origin
	sameKeys := i.Encrypted == old.Encrypted && a.recipients == b.recipients
	return sameHome && (sameMachine || !shared) && a.sameChoices(b) && (a.IncludesHerma || !b.IncludesHerma) && sameKeys &&
		i.Partial == old.Partial
}

// sameChoices reports whether the user asked for the same parts of the home in two backups.
func (c *Contents) sameChoices(other *Contents) bool {
	return c.IncludesSecrets == other.IncludesSecrets && c.NoSessions == other.NoSessions &&
		slices.Equal(c.Excluded, other.Excluded)
}

// surplus returns what a policy does not keep of backups that are sorted oldest first.
//
// Wherever the home was emptied a new series starts, and each series is thinned by itself, so that no
// number of later backups pushes out the earlier ones. The first of a later series stays too, as the
// proof of the break once the home has grown again. So does a backup that cannot be compared with the next.
func surplus(backups []Info, keep policy) (extra []Info) {
	for end, start := len(backups), len(backups)-1; start >= 0; start-- {
		if start > 0 && lost(backups[start-1].Contents, backups[start].Contents) == nil {
			continue
		}
		series := slices.Clone(backups[start:end])
		slices.Reverse(series)
		for i, kept := range keep(series) {
			isProof := start > 0 && i == len(series)-1
			if !kept && !isProof && (i == 0 || isComparable(series[i].Contents, series[i-1].Contents)) {
				extra = append(extra, series[i])
			}
		}
		end = start
	}
	return extra
}

// peers returns the backups in the result's folder that it can stand in for, oldest first, and itself last.
func (r *Result) peers(b *Backups) ([]Info, error) {
	dir := filepath.Dir(r.Path)
	shared := dir != b.inHome() && !r.Daily
	backups, err := listFolder(dir)
	if dir == b.inHome() {
		backups, err = b.listKept()
	}
	made := b.loadLedger()
	for i := range backups {
		made.describe(&backups[i])
	}
	slices.SortStableFunc(backups, byAge)
	at := slices.IndexFunc(backups, func(i Info) bool { return i.Path == r.Path && i.Contents != nil })
	if err != nil || at < 0 {
		return nil, cmp.Or(err, errors.New("the new backup cannot be read back"))
	}
	// Those that claim to be from the future stay, and cannot push out the new one.
	newest := backups[at]
	newest.Checksum = r.Checksum
	return append(slices.DeleteFunc(backups[:at], func(old Info) bool { return !newest.canReplace(&old, shared) }), newest), nil
}

// removable returns the surplus once every backup that is to stay has been read back. A damaged one takes no place
// among those.
func (r *Result) removable(ctx context.Context, backups []Info, keep policy) []Info {
	sound := map[string]bool{}
	for {
		extra := surplus(backups, keep)
		if len(extra) == 0 {
			return nil
		}
		damaged := slices.IndexFunc(backups, func(i Info) bool {
			if sound[i.Path] || slices.Contains(extra, i) {
				return false
			}
			err := i.check(ctx)
			if err != nil && ctx.Err() == nil {
				r.Warnings = append(r.Warnings, fmt.Sprintf("%s is damaged, and does not count as kept: %v", i.Path, err))
			}
			sound[i.Path] = err == nil
			return err != nil
		})
		if damaged < 0 {
			// Another machine's encrypted backup may have the name and the size of one in the ledger.
			return slices.DeleteFunc(extra, func(i Info) bool { return i.Encrypted && i.check(ctx) != nil })
		}
		if backups[damaged].Path == r.Path || ctx.Err() != nil {
			return nil
		}
		backups = slices.Delete(backups, damaged, damaged+1)
	}
}

// thin removes the backups of the result's kind, in its folder, that the policy does not keep.
func (r *Result) thin(ctx context.Context, b *Backups, keep policy, passphrase string) {
	backups, err := r.peers(b)
	if err != nil {
		r.Warnings = append(r.Warnings, fmt.Sprintf("no old backup was removed from %s: %v", filepath.Dir(r.Path), err))
		return
	}
	if n := len(backups); n > 1 && !isComparable(backups[n-2].Contents, r.Contents) {
		r.Warnings = append(r.Warnings, backups[n-2].Path+
			" stays until you delete it: an earlier herma made it, so this one cannot tell whether it holds more than the new backup")
	}
	for _, old := range r.removable(ctx, backups, keep) {
		if old.Encrypted && old.Contents.recipients == "" && !old.opensWith(passphrase) {
			r.Warnings = append(r.Warnings, old.Path+" stays, because this passphrase does not open it")
			continue
		}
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

// opensWith reports whether a passphrase decrypts the backup. The ledger keeps nothing that tells passphrases apart.
func (i Info) opensWith(passphrase string) bool {
	return i.read(archive.Keys{Passphrase: func() (string, error) { return passphrase, nil }}) == nil
}
