package main

import (
	"testing"
	"time"
)

func TestAMomentMayBeSpeltOut(t *testing.T) {
	now := time.Date(2026, 3, 8, 17, 0, 0, 0, time.Local)
	for text, ago := range map[string]time.Duration{
		"2 hours ago": 2 * time.Hour, "an hour ago": time.Hour, "90m": 90 * time.Minute, "5m ago": 5 * time.Minute,
		"1 Second ago": time.Second, "10 mins": 10 * time.Minute, "yesterday": 24 * time.Hour, "2026-03-08 16:59:30": 30 * time.Second,
		now.Add(-time.Hour).UTC().Format(time.RFC3339): time.Hour, "2 months ago": -1, "ago": -1, "-2 hours ago": -1,
	} {
		var at time.Time
		if err := (moment{&at, func() time.Time { return now }}).Set(
			text,
		); (err != nil) != (ago < 0) ||
			err == nil && now.Sub(at) != ago {
			t.Errorf("%q gave %s, %v", text, at, err)
		}
	}
}
