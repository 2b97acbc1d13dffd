package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// tuneCollector lets the heap grow by a fixed amount between collections, and calls itself after each. By default Go lets
// it double, which collects all the time while little is live, and wastes memory when much is.
func tuneCollector() {
	const garbage, leastHeap, leastPercent = 32 << 20, 4 << 20, 30
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(leastPercent, int(100*garbage/max(leastHeap, live[0].Value.Uint64()))))
	runtime.AddCleanup(new(*int), func(struct{}) { tuneCollector() }, struct{}{})
}
