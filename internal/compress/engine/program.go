package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/base/proctree"
	"herma/internal/compress"
	"herma/internal/hermes/conf"
)

// input is what a user's engine reads.
type input struct {
	Version  int                `json:"version"`
	Event    string             `json:"event"`
	Messages []compress.Message `json:"messages"`
	Topic    string             `json:"topic"`
	Budget   int                `json:"budget"`
}

// Run has the user's own program compress a list.
func Run(ctx context.Context, program string, messages []compress.Message, o compress.Options) (*compress.Result, error) {
	// Hermes 0.20 gives a compression up after two minutes, and herma's own must fit in after this.
	answer, err := ask(ctx, program, time.Minute, input{
		Event: "compress", Messages: messages, Topic: o.Topic, Budget: max(o.Budget-compress.NoteTokens, 0),
	})
	var result *compress.Result
	if err == nil {
		result, err = compress.Adopt(messages, answer, o.Budget, o.Redactor)
	}
	if err != nil {
		return nil, fmt.Errorf("the context engine %s is of no use: %s", program, o.Redactor.Text(err.Error(), nil))
	}
	return result, nil
}

// capped keeps the start of what is written to it, and reports if there is more.
type capped struct {
	kept []byte
	most int
	full func()
}

func (c *capped) Write(data []byte) (int, error) {
	c.kept = append(c.kept, data[:min(len(data), c.most-len(c.kept))]...)
	if len(c.kept) == c.most {
		c.full()
	}
	return len(data), nil
}

// ask runs the user's program on the input, and reads the messages that it prints.
func ask(ctx context.Context, program string, timeout time.Duration, in input) (messages []compress.Message, err error) {
	in.Version = 1
	data, err := json.Marshal(in, jsonobj.Loose)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it gave no answer in %s", timeout))
	defer stop()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := &capped{most: 8*len(data) + 1<<20, full: func() { cancel(errors.New("its answer is far too long")) }}
	stderr := &capped{most: 64 << 10, full: func() {}}
	cmd := exec.Command(program)
	cmd.Stdin = bytes.NewReader(data)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	cmd.WaitDelay = time.Second
	ending, err := proctree.Run(ctx, cmd, time.Second, func(int) {})
	switch said := strings.TrimSpace(string(stderr.kept)); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, err
	case !ending.State.Success():
		return nil, fmt.Errorf("it ended with %s: %.300s", ending.State, said[strings.LastIndexByte(said, '\n')+1:])
	}
	answer := jsontext.Value(conf.Decode(string(stdout.kept)))
	if answer.Kind() == '{' {
		answer = jsonobj.Parse(answer).Get("messages")
	}
	if answer.Kind() != '[' || json.Unmarshal(answer, &messages, jsonobj.Loose) != nil {
		return nil, errors.New(`it did not print {"messages": [...]} or a list of messages`)
	}
	return messages, nil
}
