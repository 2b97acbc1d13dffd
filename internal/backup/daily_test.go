package backup

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"herma/internal/base/fsutil"
	"herma/internal/settings"
)

func TestDaily(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	config := settings.Backup{Daily: true, Keep: settings.Keep{Days: 2}}
	day := func(change bool) *Result {
		f.now = f.now.AddDate(0, 0, 1)
		if change {
			f.put(".env", fmt.Sprint("MY_TOKEN=", f.now.Unix()))
		}
		r, err := f.Daily(t.Context(), config)
		f.check(err)
		return r
	}
	dates := func() (days []int) {
		for _, info := range must(f.List()) {
			days = append(days, info.Created.Local().Day())
		}
		return days
	}
	if r := day(true); !r.Contents.IncludesSecrets || !strings.HasPrefix(r.Path, f.Store) || fsutil.Exists(f.inHome()) {
		t.Fatalf("got %+v", r)
	}
	if day(false) != nil {
		t.Error("a home that did not change was backed up")
	}
	f.put("SOUL.md", "later the same day")
	if must(f.Daily(t.Context(), config)) != nil {
		t.Error("two backups in a day")
	}
	day(false)
	last := day(true)
	if got := dates(); !slices.Equal(got, []int{5, 4}) {
		t.Errorf("kept the days %v", got)
	}

	f.check(os.RemoveAll(f.Home.Dir))
	f.now = f.now.AddDate(0, 0, 1)
	if _, err := f.Daily(t.Context(), config); err == nil || f.Status().Failure == nil || f.Status().Last.Path != last.Path {
		t.Errorf("without a home: %v, %+v", err, f.Status())
	}
	day(true)
	if !strings.Contains(f.Status().Warning, "all of its SOUL.md, conversation text, sessions") || f.Status().Failure != nil {
		t.Errorf("with an emptied home: %+v", f.Status())
	}
	for range 6 {
		last = day(true)
	}
	if got := dates(); !slices.Equal(got, []int{13, 12, 7, 5, 4}) {
		t.Errorf("kept the days %v", got)
	}
	f.check(os.Remove(last.Path))
	if got := f.Status().Last.Created.Local().Day(); got != 12 {
		t.Errorf("the last good backup is of day %d", got)
	}
}

func TestNothingIsUploadedUnencryptedByDefault(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	r, err := f.Daily(t.Context(), settings.Backup{Daily: true, Encrypt: true, Upload: "s3://bucket"})
	if r == nil || !strings.Contains(fmt.Sprint(err), "nothing to encrypt") || f.Status().Last == nil ||
		f.Status().Failure == nil {
		t.Errorf("got %v, %+v", err, f.Status())
	}
}

func TestAnUploadThatIsGoneIsMadeAgain(t *testing.T) {
	t.Parallel()
	f, b := newFixture(t, "0.9.0"), &bucket{objects: map[string][]byte{}}
	server := httptest.NewServer(b)
	defer server.Close()
	env := map[string]string{"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b", "AWS_ENDPOINT_URL": server.URL}
	f.Getenv = func(name string) string { return env[name] }
	config := settings.Backup{Daily: true, Upload: "s3://bucket/h"}
	for range 2 {
		clear(b.objects)
		if url, err := f.DailyAnew(
			t.Context(),
			config,
		); err != nil || len(b.objects) != 1 ||
			!strings.HasSuffix(url, ".tar.zst") {
			t.Errorf("the bucket has %d objects: %q, %v", len(b.objects), url, err)
		}
	}
	b.isDown = true
	if _, err := f.DailyAnew(t.Context(), config); err == nil {
		t.Error("a bucket that refuses the key passed")
	}
}

func TestStateOfVersion1StaysReadable(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "0.9.0")
	f.check(os.MkdirAll(f.dir(), 0o700))
	f.check(os.WriteFile(filepath.Join(f.dir(), "state.json"), []byte(`{"version": 1,
		"last": {"path": "s3://b/k", "created": "2026-03-01T03:00:00Z", "size": 7}, "daily": {"failure": {"at": "2026-03-02T03:00:00Z", "message": "full"}}}`), 0o600))
	if s := f.Status(); s.Last.Size != 7 || s.Failure.Message != "full" {
		t.Errorf("got %+v", s)
	}
}

// However a home grows and shrinks, the last backup before each loss survives all later thinning.
func TestThinningNeverDropsTheBackupBeforeALoss(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		keep := rapid.SampledFrom([]policy{lastN(1), lastN(3), calendar(settings.Keep{Days: 2, Weeks: 2, Months: 1})}).
			Draw(t, "policy")
		var kept []Info
		var precious []string
		size := int64(100)
		for day, change := range rapid.SliceOfN(rapid.Int64Range(-3, 40), 1, 80).Draw(t, "changes") {
			if change < 0 && size > 0 && day > 0 {
				size /= 10
				precious = append(precious, fmt.Sprint(day-1))
			} else {
				size += max(0, change)
			}
			kept = append(
				kept,
				Info{
					Path:     fmt.Sprint(day),
					Created:  time.Unix(int64(day)*86400, 0),
					Contents: &Contents{size: measures{Parts: map[string]int64{"sessions": size}}},
				},
			)
			extra := surplus(kept, keep)
			kept = slices.DeleteFunc(kept, func(i Info) bool { return slices.Contains(extra, i) })
			for _, path := range append(precious, fmt.Sprint(day)) {
				if !slices.ContainsFunc(kept, func(i Info) bool { return i.Path == path }) {
					t.Fatalf("day %s is gone on day %d", path, day)
				}
			}
			if len(kept) > 6*(len(precious)+1) {
				t.Fatalf("%d are kept", len(kept))
			}
		}
	})
}

func TestAMistakeThatStopsUploadsIsAFailure(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		config, uploaded string
		fails            bool
	}{
		{config: "backup: {uplaod: s3://bucket}", fails: true},
		{config: "backup: {upload: [s3://bucket}", fails: true},
		{config: "backup: {uplaod: bucket}", uploaded: "s3://bucket/old", fails: true},
		{config: "backup: {kepe: 3}"},
	} {
		f := newFixture(t, "0.9.0")
		must(f.Daily(t.Context(), settings.Backup{Daily: true}))
		s := f.load()
		s.Daily.Uploaded = c.uploaded
		f.check(f.save(s))
		f.check(os.WriteFile(f.Store+"/config.yaml", []byte(c.config), 0o600))
		for day := range 3 {
			_, err := f.Daily(t.Context(), settings.Load(f.Store).Backup)
			if (err != nil) != c.fails || (f.Status().Failure != nil) != c.fails {
				t.Errorf("%s, day %d: %v", c.config, day, err)
			}
			f.now = f.now.AddDate(0, 0, 1)
			f.put("SOUL.md", f.now.String())
		}
	}
}
