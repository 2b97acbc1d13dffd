package relay

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

// Whatever came before it, and whatever it says, a message is one frame.
func FuzzFrames(f *testing.F) {
	f.Add("event: msg\ndata\n:", "one\n\nevent: info\ndata: {}\r\n")
	f.Fuzz(func(t *testing.T, noise, text string) {
		var stream strings.Builder
		text = truncate(text, maxText)
		stream.WriteString(truncate(noise, maxText) + "\n\n")
		frame(&stream, "msg", Message{Text: text})
		var name, data string
		readFrames(strings.NewReader(stream.String()), func(n, d string) { name, data = n, d })
		var got Message
		if err := json.Unmarshal([]byte(data), &got); err != nil || name != "msg" || got.Text != text {
			t.Errorf("%q: %q %q, %v", text, name, data, err)
		}
	})
}
