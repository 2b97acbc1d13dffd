package paperclip

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-json-experiment/json"

	"herma/internal/base/jsonobj"
)

// Serve answers one call of the JavaScript package, whose request is the first line of the input.
// A run sends its messages as it goes, and is cancelled when the input ends.
func (a *Adapter) Serve(ctx context.Context, method string, input io.Reader, send func(Message)) (result any, err error) {
	in := bufio.NewReader(input)
	line, _ := in.ReadBytes('\n') // a line that is cut short fails to parse
	var call Call
	if err := json.Unmarshal(line, &call, jsonobj.Loose); err != nil {
		return nil, fmt.Errorf("the adapter's request is not understood: %w", err)
	}
	if method != "execute" {
		return a.Answer(ctx, method, &call)
	}
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the run is recorded even if Paperclip is gone
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, in)
		cancel()
	}()
	return a.Execute(ctx, &call.Request, send), nil
}
