// Package child is the herma that one Hermes process keeps running, to answer its plugin.
//
// A request is one line: a JSON header with a number, an event and the plugin's home, then a tab, then the event's JSON.
// An answer is one line of JSON with the same number. Requests are answered at the same time, and so in any order.
// The child ends when its input does, which is when Hermes ends. It keeps nothing that a restart would lose, but for
// caches and the counts of the loop breaker.
package child

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"herma/internal/base/jsonobj"
	"herma/internal/hermes"
)

// lastRequestsWait is how long the child goes on after its input has ended, so that a last call is still counted.
const lastRequestsWait = 2 * time.Second

// A Handler answers one event of a home. An answer that is not nil stands, and an error beside it is only logged.
// ctx ends with the child.
type Handler func(ctx context.Context, home hermes.Home, body []byte) (answer any, err error)

type header struct {
	Number int    `json:"n"`
	Event  string `json:"event"`
	Home   string `json:"home"`
}

type reply struct {
	Number int    `json:"n"`
	Answer any    `json:"answer"`
	Error  string `json:"error,omitempty"`
}

// Serve answers the requests in the input, each with the handler of its event.
func Serve(in io.Reader, out io.Writer, handlers map[string]Handler) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var writing sync.Mutex
	var requests sync.WaitGroup
	defer waitAtMost(&requests, lastRequestsWait)
	for lines := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		requests.Go(func() {
			answer := respond(ctx, line, handlers)
			writing.Lock()
			defer writing.Unlock()
			_, _ = out.Write(append(answer, '\n')) // if Hermes is gone, the input ends too
		})
	}
}

func waitAtMost(group *sync.WaitGroup, limit time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	go func() {
		group.Wait()
		cancel()
	}()
	<-ctx.Done()
}

func respond(ctx context.Context, line []byte, handlers map[string]Handler) []byte {
	var h header
	head, body, _ := bytes.Cut(line, []byte("\t"))
	var answer any
	err := json.Unmarshal(head, &h, jsonobj.Loose)
	if err == nil {
		answer, err = handle(ctx, h, body, handlers)
	}
	r := reply{Number: h.Number, Answer: answer}
	if err != nil {
		r.Error = err.Error()
	}
	data, err := json.Marshal(r, jsonobj.Loose)
	if err != nil {
		data, _ = json.Marshal(reply{Number: h.Number, Error: err.Error()}, jsonobj.Loose)
	}
	return data
}

// handle turns a panic into an error, so that one request does not cost the others their answers.
func handle(ctx context.Context, h header, body []byte, handlers map[string]Handler) (answer any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			answer, err = nil, fmt.Errorf("herma failed at the event %q: %v", h.Event, cause)
		}
	}()
	handler, known := handlers[h.Event]
	if !known {
		return nil, fmt.Errorf("there is no event %q", h.Event)
	}
	return handler(ctx, hermes.At(h.Home), body)
}

// JSON makes a Handler of a function that takes the event's fields.
func JSON[Body, Answer any](handle func(hermes.Home, Body) (Answer, error)) Handler {
	return func(_ context.Context, home hermes.Home, data []byte) (any, error) {
		var body Body
		if err := json.Unmarshal(data, &body, jsonobj.Loose); err != nil {
			return nil, err
		}
		return handle(home, body)
	}
}
