package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

// bar is a progress bar on stderr. It shows on a terminal only, and any goroutine may move it.
type bar struct {
	a     *app
	mu    sync.Mutex
	label string
	drawn time.Time
}

func (a *app) newBar() *bar { return &bar{a: a} }

// show draws the bar. With a total of 0 it draws the label alone.
func (b *bar) show(label string, done, total int64) {
	const cells = 24
	b.mu.Lock()
	defer b.mu.Unlock()
	now := b.a.now()
	if !b.a.err.terminal || label == b.label && now.Sub(b.drawn) < 50*time.Millisecond {
		return
	}
	b.label, b.drawn = label, now
	text := []rune(string(sprintf("%s", label)))
	if total > 0 {
		share := min(1, float64(done)/float64(total))
		full := int(share * cells)
		meter := fmt.Sprintf("%s%s %3.0f%% ", strings.Repeat("█", full), strings.Repeat("░", cells-full), 100*share)
		text = append([]rune(meter), text...)
	}
	if width := b.a.err.width(); width > 1 { // a line that wraps cannot be drawn over
		text = text[:min(len(text), width-1)]
	}
	_, _ = unbuffered{b.a.err}.Write([]byte("\r" + string(text) + "\x1b[K"))
}

// clear takes the bar away, so that something else can be printed.
func (b *bar) clear() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.label != "" {
		b.label = ""
		_, _ = unbuffered{b.a.err}.Write([]byte("\r\x1b[K"))
	}
}

// reader moves the bar as r, of total bytes, is read.
func (b *bar) reader(label string, r io.Reader, total int64) io.Reader {
	return io.TeeReader(r, &barWriter{bar: b, label: label, total: total})
}

type barWriter struct {
	bar         *bar
	label       string
	done, total int64
}

func (w *barWriter) Write(p []byte) (int, error) {
	w.done += int64(len(p))
	w.bar.show(w.label, w.done, w.total)
	return len(p), nil
}
