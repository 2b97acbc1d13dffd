package demo

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/ncruces/go-sqlite3"
)

func TestWrite(t *testing.T) {
	s, now := Sample{t.TempDir()}, time.Date(2031, 5, 6, 7, 8, 9, 0, time.UTC)
	if err := s.Write(t.Context(), os.Args[0], now); err != nil {
		t.Fatal(err)
	}
	if err := s.Write(t.Context(), os.Args[0], now.Add(time.Hour)); !errors.Is(err, fs.ErrExist) {
		t.Errorf("writing over a database: %v", err)
	}
	db, err := sqlite3.OpenFlags(s.Home().Database(), sqlite3.OPEN_READONLY)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()

	with := "WITH clock(now) AS (VALUES (" + strconv.FormatInt(now.Unix(), 10) + ")) SELECT "
	for claim, sql := range map[string]string{
		"all sessions lie in the last week": "min(started_at) > now - 7 * 86400 AND max(ended_at) < now FROM sessions, clock",
		"most lie in the last day":          "avg(started_at > now - 86400) BETWEEN 0.5 AND 0.9 FROM sessions, clock",
		"messages lie within their session": "min(timestamp BETWEEN started_at - 1 AND ended_at + 1) FROM messages JOIN sessions s ON s.id = session_id",
		"every session has a price":         "min(estimated_cost_usd) > 0 FROM sessions",
		"Hermes's prompt is left out":       "max(length(system_prompt)) = 0 FROM sessions",
		"two subagents ran":                 "count(*) = 2 FROM sessions WHERE parent_session_id IS NOT NULL",
		"their report arrived":              "count(*) FROM messages WHERE content LIKE '[ASYNC DELEGATION%'",
		"there are three sources and more":  "count(DISTINCT source) >= 3 AND count(DISTINCT model) = 3 FROM sessions",
		"a turn is undone, some compacted":  "max(NOT active AND NOT compacted) AND max(compacted) FROM messages",
		"the night's jobs have their runs":  "count(*) = 4 FROM sessions WHERE id LIKE 'cron%' AND title LIKE '% · 05-0_ __:__'",
		"a command failed":                  `count(*) FROM messages WHERE content LIKE '%"exit_code": 1%'`,
	} {
		stmt, _, err := db.Prepare(with + sql)
		if err != nil {
			t.Fatal(err)
		}
		if !stmt.Step() || !stmt.ColumnBool(0) {
			t.Errorf("not true: %s", claim)
		}
		if err := stmt.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheNightIsTheLastOne(t *testing.T) {
	zone := time.FixedZone("", -7*3600)
	for hour, want := range map[int]string{0: "00:30", 8: "08:30", 9: "09:00", 23: "09:00"} {
		if got := lastMorning(time.Date(2031, 5, 6, hour, 30, 0, 0, zone)).Format("2 15:04"); got != "6 "+want {
			t.Errorf("at %d:30 the night ended on %s", hour, got)
		}
	}
}

func TestTheFilesNameOnlyTheSamplesFolders(t *testing.T) {
	folder := regexp.MustCompile(`/(home|root|tmp|work|opt|Users)/[a-z]*`)
	for _, pattern := range []string{"*.gz", "night/*"} {
		names, _ := fs.Glob(files, pattern)
		for _, name := range names {
			data, err := files.ReadFile(name)
			if packed, notPacked := gzip.NewReader(bytes.NewReader(data)); notPacked == nil {
				data, err = io.ReadAll(packed)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, found := range folder.FindAllString(string(data), -1) {
				if found != "/home/demo" {
					t.Errorf("%s names %s", name, found)
				}
			}
		}
	}
}
