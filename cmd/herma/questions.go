package main

import (
	"bufio"
	"context"
	"errors"
	"strings"

	"golang.org/x/term"
)

// questions are put on stderr and answered on stdin.
type questions struct {
	ctx context.Context
	a   *app
	bar *bar
	in  *bufio.Reader
}

func newQuestions(ctx context.Context, a *app, bar *bar) *questions {
	return &questions{ctx: ctx, a: a, bar: bar, in: bufio.NewReader(a.in)}
}

// ask returns io.EOF if there is no answer to be had.
func (q *questions) ask(prompt string) (string, error) {
	_, _ = unbuffered{q.a.err}.Write([]byte(prompt))
	var line string
	read := make(chan error, 1)
	go func() { // reading does not end on Ctrl-C
		var err error
		line, err = q.in.ReadString('\n')
		read <- err
	}()
	select {
	case <-q.ctx.Done():
		q.a.err.say("")
		return "", q.ctx.Err()
	case err := <-read:
		if err != nil && line == "" {
			q.a.err.say("")
			return "", err
		}
		return strings.TrimSpace(line), nil
	}
}

// canAsk reports whether a person can type an answer.
func (a *app) canAsk() bool { return term.IsTerminal(int(a.in.Fd())) }

// confirm asks whether to do something. Anything but yes gives the refusal as an error.
func (a *app) confirm(ctx context.Context, action, refusal string) error {
	if !a.canAsk() {
		return usagef("there is no terminal to ask on: add --yes to %s", action)
	}
	answer, err := newQuestions(ctx, a, nil).ask(strings.ToUpper(action[:1]) + action[1:] + "? [y/N] ")
	if errors.Is(err, context.Canceled) {
		return err
	}
	if !isYes(answer) {
		return errors.New(refusal)
	}
	return nil
}

func isYes(answer string) bool {
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes")
}
