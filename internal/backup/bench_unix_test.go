//go:build unix

package backup

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"herma/internal/hermes"
	"herma/internal/hermes/hermestest"
	"herma/internal/settings"
)

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func bytesIn(dir string) (size int64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// BenchmarkPoint writes to the home that HERMA_BENCH_HOME names. tools/bench.py runs it on a copy of a large one.
func BenchmarkPoint(b *testing.B) {
	home, now := os.Getenv("HERMA_BENCH_HOME"), time.Now()
	if home == "" {
		b.Skip("HERMA_BENCH_HOME is not set")
	}
	s := &Saver{Backups: &Backups{Home: hermes.At(home), Store: b.TempDir(), Now: func() time.Time { return now }}}
	save := func() (cpu time.Duration, stored int64) {
		size, began := bytesIn(s.Store), cpuTime()
		if p, err := s.Save(b.Context(), settings.Backup{}); p == nil || err != nil || !p.IsGood() {
			b.Fatal(p, err)
		}
		return cpuTime() - began, bytesIn(s.Store) - size
	}
	db := hermestest.Open(b, s.Home.Database())
	db.Start(fmt.Sprint("bench-", now.UnixNano()))
	change := func() {
		for range 3 {
			db.Row("user", fmt.Sprint(time.Now(), strings.Repeat(" Some words.", 20)), "", "")
		}
		if err := os.WriteFile(filepath.Join(home, "memories/MEMORY.md"), fmt.Append(nil, time.Now()), 0o600); err != nil {
			b.Fatal(err)
		}
	}
	time.Sleep(2 * time.Second) // files that were only just copied are read twice
	firstCPU, firstStored := save()
	var cpu time.Duration
	var stored int64
	for b.Loop() {
		change()
		moreCPU, more := save()
		cpu, stored = cpu+moreCPU, stored+more
	}
	change()
	now = now.Add(rollingPass)
	passCPU, _ := save()
	b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
	b.ReportMetric(float64(stored)/float64(b.N), "stored-B/op")
	b.ReportMetric(firstCPU.Seconds(), "first-cpu-s")
	b.ReportMetric(float64(firstStored)/1e6, "first-MB")
	b.ReportMetric(passCPU.Seconds()*1000/rollingPass.Minutes(), "rolling-cpu-ms/min")
}
