package paperclip

import (
	"bytes"
	"strings"

	"herma/internal/base/lazy"
)

// output keeps the end of what Hermes prints on one stream, and can pass whole lines on.
type output struct {
	tail    []byte
	pending []byte
	pass    func(line string)
}

func (o *output) Write(data []byte) (int, error) {
	const kept = 64 << 10
	o.tail = append(o.tail, data...)
	if len(o.tail) > 2*kept {
		o.tail = o.tail[len(o.tail)-kept:]
	}
	if o.pass != nil {
		o.pending = append(o.pending, data...)
		if end := bytes.LastIndexByte(o.pending, '\n'); end >= 0 || len(o.pending) > kept {
			if end < 0 {
				end = len(o.pending) - 1
			}
			if text := plain(o.pending[:end+1]); text != "" {
				o.pass(text)
			}
			o.pending = o.pending[end+1:]
		}
	}
	return len(data), nil
}

var terminalCodes = lazy.Regexp(`\x1b\[[0-?]*[ -/]*[@-~]|\r`)

func plain(printed []byte) string {
	return strings.TrimSpace(terminalCodes().ReplaceAllString(strings.ToValidUTF8(string(printed), "\ufffd"), ""))
}
