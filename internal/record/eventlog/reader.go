package eventlog

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
)

// MaxLine is the size of the largest event.
const MaxLine = 256 << 20

// ErrLineTooLong refuses an event over MaxLine.
var ErrLineTooLong = fmt.Errorf("it is over the limit of %d MB for one event", MaxLine>>20)

// Line is one line of a log without its newline. Bytes is valid until the next line is read.
type Line struct {
	Bytes  []byte
	Offset int64
}

// Blank reports whether the line holds nothing but white space.
func (l Line) Blank() bool { return len(bytes.TrimSpace(l.Bytes)) == 0 }

var buffers = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// Lines yields the lines of a log. An error ends the sequence.
func Lines(r io.Reader) iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		var offset, next int64
		scanner := bufio.NewScanner(r)
		buffer := buffers.Get().(*[256 << 10]byte)
		defer buffers.Put(buffer)
		scanner.Buffer(buffer[:], MaxLine)
		scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
			advance, token, err := bufio.ScanLines(data, atEOF)
			offset = next
			next += int64(advance)
			return advance, token, err
		})
		for scanner.Scan() {
			line := Line{Bytes: scanner.Bytes(), Offset: offset}
			if rest, ok := bytes.CutPrefix(line.Bytes, []byte("\ufeff")); ok && offset == 0 {
				line = Line{Bytes: rest, Offset: int64(len("\ufeff"))}
			}
			if !yield(line, nil) {
				return
			}
		}
		if err := scanner.Err(); errors.Is(err, bufio.ErrTooLong) {
			yield(Line{}, ErrLineTooLong)
		} else if err != nil {
			yield(Line{}, err)
		}
	}
}

// Events yields the events of a log without checking the chain. A line that is no event
// yields an error, and the lines after it are still read.
func Events(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		number := 0
		for line, err := range Lines(r) {
			number++
			var e Event
			if err == nil {
				if line.Blank() {
					continue
				}
				e, err = Parse(line.Bytes)
			}
			if err != nil {
				err = fmt.Errorf("line %d: %w", number, err)
			}
			if !yield(e, err) {
				return
			}
		}
	}
}
