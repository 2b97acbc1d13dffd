package cron

import (
	"reflect"
	"testing"
	"time"

	"herma/internal/hermes"
)

const sample = "\ufeff" + `{"jobs": [
	{"id": "a", "name": "brief", "schedule": {"kind": "cron", "expr": "0 8 * * *"}, "repeat": {"times": null},
	 "next_run_at": "2026-03-02T08:00:00+01:00", "last_run_at": "2026-03-01T08:00:30.5+01:00", "last_status": "blocked_config"},
	{"id": "b", "enabled": false, "state": "paused", "no_agent": true, "repeat": {"times": 3}, "last_status": "delivery_failed"}
]}`

func TestJobs(t *testing.T) {
	jobs, err := parseJobs(sample)
	want := []Job{
		{
			ID: "a", Name: "brief", Schedule: "0 8 * * *", Active: true, Failed: true,
			NextRun: time.Date(2026, 3, 2, 7, 0, 0, 0, time.UTC), LastRun: time.Date(2026, 3, 1, 7, 0, 30, 5e8, time.UTC),
		},
		{ID: "b", Name: "b", State: "paused", Finite: true, Script: true},
	}
	if err != nil || len(jobs) != 2 || !reflect.DeepEqual(jobs[:2], want[:2]) {
		t.Errorf("%v\n%+v", err, jobs)
	}
}

func FuzzJobs(f *testing.F) {
	f.Add(sample)
	f.Add("1798518523.92 17060\n")
	f.Fuzz(func(t *testing.T, text string) {
		if jobs, err := parseJobs(text); err != nil && jobs != nil {
			t.Error("jobs came with an error")
		}
		for _, at := range hermes.EpochTimes(text) {
			if at.Year() < 1970 || at.Year() > 9999 {
				t.Errorf("%q gives %v", text, at)
			}
		}
	})
}
