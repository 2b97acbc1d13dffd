package announce

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestTheAddressIsThatOfTheHermaThatServes(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "page.json"), []byte(`{"version":1,"host":"127.0.0.1:1"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	await := func(isServed bool, host string) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); IsServed(dir) != isServed || LastHost(dir) != host; {
			if time.Sleep(10 * time.Millisecond); time.Now().After(deadline) {
				t.Fatalf("served: %t at %s, want %t at %s", IsServed(dir), LastHost(dir), isServed, host)
			}
		}
	}
	await(false, "127.0.0.1:1")
	first, endFirst := context.WithCancel(t.Context())
	second, endSecond := context.WithCancel(t.Context())
	At(first, dir, "127.0.0.1:2", func(err error) { t.Error(err) })
	At(second, dir, "127.0.0.1:3", func(err error) { t.Error(err) })
	await(true, "127.0.0.1:2")
	endFirst()
	await(true, "127.0.0.1:3")
	endSecond()
	await(false, "127.0.0.1:3")
}

func TestAnAddressThatWasNotWrittenIsNotServed(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, addressFile, "in the way"), 0o700); err != nil {
		t.Fatal(err)
	}
	var failure error
	At(t.Context(), dir, "127.0.0.1:2", func(err error) { failure = err })
	if failure == nil || IsServed(dir) {
		t.Errorf("served: %t, after %v", IsServed(dir), failure)
	}
}

func TestAskingDoesNotLookLikeServing(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, servedLock), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	var askers sync.WaitGroup
	for range 4 {
		askers.Go(func() {
			for range 5000 {
				if IsServed(dir) {
					t.Error("nobody serves")
					return
				}
			}
		})
	}
	askers.Wait()
}
