package settings

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const sampleLimits = `limits:
  day: {usd: 10, tokens: 5_000_000}
  run:
    minutes: 0.5
  jobs: {Morning brief: {run: {usd: 0.50}}}
  profiles: {Work: {month: {calls: 0}}}
  repeats: 8
owners: [Telegram:12, 'matrix:@ada:example.org']
`

func loadText(t testing.TB, text string) Settings {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config.yaml"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(dir)
}

func TestLimitsAsUsersSaveThem(t *testing.T) {
	const want = "day.usd=10 day.tokens=5e+06 run.minutes=0.5 jobs.Morning brief.run.usd=0.5 profiles.work.month.calls=0 repeats=8 "
	for name, text := range map[string]string{
		"plain": sampleLimits, "BOM and CRLF": "\ufeff" + strings.ReplaceAll(sampleLimits, "\n", "\r\n\r\n"),
		"other case": strings.NewReplacer("limits", "Limits", "usd", "USD", "day", "Day").Replace(sampleLimits),
	} {
		s, got := loadText(t, text), ""
		for _, limit := range s.Limits.List {
			got += fmt.Sprint(limit.Name(), "=", limit.Max, " ")
		}
		hasOwners := s.Owners.Include("telegram", "12") && s.Owners.Include("matrix", "@ada:example.org")
		hasOthers := s.Owners.Include("discord", "12") || s.Owners.Include("", "")
		if got != want || s.Faults != nil || !hasOwners || hasOthers {
			t.Errorf("%s: %s %v %v", name, got, s.Owners, s.Faults)
		}
	}
}

func TestAMistakeThatMayCostALimit(t *testing.T) {
	for text, want := range map[string]string{
		"limits: {day: {usd: $10}}":                "plain number",
		"limits: {day: {usd: -1}}":                 "plain number",
		"limits: {day: {usd: .nan}}":               "plain number",
		"limits: {day: {usd: }}":                   "plain number",
		"limits: {day: {tokens: 5,000}}":           "commas",
		"limits: {day: {calls: 1.5}}":              "whole number",
		"limits: {day: {minutes: 5}}":              "unknown key",
		"limits: {day: 10}":                        "keys with values",
		"limits: {timezone: Mars}":                 "Europe/Berlin",
		"limits: {repeats: 1}":                     "2 or more",
		"limits: {jobs: {a: {}, A: {}}}":           "twice",
		"limits: {day: {usd: 1}":                   "config.yaml",
		"limit: {day: {usd: 1}}":                   "unknown key",
		"limits:\nday: {usd: 1}":                   "unknown key",
		"backup:\n  daily: true\n  limits: {}":     "unknown key",
		"limits: {}\nlimits: {day: {usd: 1}}":      "twice",
		"version: 9\nlimits: {}":                   "upgrade",
		"limits: {repeats: 2}\nbackup: {dayly: 1}": "<nil>",
		"limits: {repeats: 2}\nowners: [ada]":      "<nil>",
	} {
		if s := loadText(t, text); !strings.Contains(fmt.Sprint(s.Limits.Err), want) || len(s.Faults) == 0 {
			t.Errorf("%q: %v", text, s.Limits.Err)
		}
	}
}

func TestPartOfANumberIsNoLimit(t *testing.T) {
	s := loadText(t, "limits: {day: {tokens: 5,000,000, calls: 7, usd: 0,50}, repeats: 2,000, jobs: {a: {repeats: 3,5}}}")
	if len(s.Limits.List) != 1 || s.Limits.List[0].Name() != "day.calls" || len(s.Faults) != 4 {
		t.Error(s.Limits.List, s.Faults)
	}
}

func FuzzLimits(f *testing.F) {
	f.Add([]byte(sampleLimits))
	f.Fuzz(func(t *testing.T, data []byte) {
		sections, _ := splitSections("config.yaml", data)
		var s Settings
		for _, section := range sections {
			s.read(section)
		}
		for _, limit := range s.Limits.List {
			if !(limit.Max >= 0 && limit.Max <= 1e15) {
				t.Errorf("%s is %v", limit.Name(), limit.Max)
			}
		}
	})
}
