package paperclip

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/base/proctree"
	"herma/internal/hermes/conf"
	"herma/internal/hermes/statedb"
	"herma/internal/record/convert"
	"herma/internal/record/eventlog"
)

// attempt is one start of Hermes.
type attempt struct {
	proctree.Ending
	findings
	stdout, stderr string
	// session is where the conversation goes on. It is empty if none was found. named is the one
	// that Hermes printed, which it does whenever it has run a turn.
	session, named   string
	resumed, limited bool
	timedOut         bool
}

var (
	sessionLine     = lazy.Regexp(`(?m)^session_id: (\S+)`)
	unknownToolsets = lazy.Regexp(`Unknown toolsets: [\w, -]+`)
)

// attempt starts Hermes, in the session if that can be resumed, and waits for its end.
func (j *job) attempt(ctx context.Context, resume string, briefed bool) (*attempt, error) {
	f, tip, err := j.follow(resume)
	if err != nil {
		return nil, err
	}
	args := j.arguments(ctx, tip.ID, tip.Cwd)
	prompt := j.prompt(ctx, briefed && len(tip.RowIDs) > 0)
	query, file, err := j.query(ctx, prompt)
	if file != "" {
		defer os.Remove(file)
	}
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	j.tell(Message{Meta: j.meta(args, prompt)})

	var stdout, stderr output
	if !j.config.quiet || j.config.verbose {
		stdout.pass = func(text string) { j.log(textLine(systemMark, j.redactor.Text(text, nil))) }
		stderr.pass = stdout.pass
	}
	cmd := exec.Command(j.program, append(args, query)...)
	cmd.Dir = j.cwd
	cmd.Env = j.env.environ()
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	watching, stop := context.WithCancel(context.WithoutCancel(ctx))
	var watcher sync.WaitGroup
	watcher.Go(func() { f.watch(watching) })
	at := &attempt{resumed: tip.ID != ""}
	at.Ending, err = proctree.Run(ctx, cmd, j.config.grace, func(pid int) {
		j.tell(Message{Spawn: Object{"pid": pid, "processGroupId": pid, "startedAt": j.Now().UTC()}})
	})
	stop()
	watcher.Wait()
	if err != nil {
		return nil, fmt.Errorf("cannot start Hermes: %w", err)
	}
	at.stdout = plain(stdout.tail)
	at.stderr = plain(stderr.tail)
	if all := sessionLine().FindAllStringSubmatch(at.stderr, -1); all != nil {
		at.named = all[len(all)-1][1]
	}
	if at.findings, err = f.end(at.named); err != nil {
		j.warn("the answer and the tokens may be incomplete, because %s cannot be read: %v", f.database, err)
	}
	j.log(j.transcript.unanswered()...)
	if unknown := unknownToolsets().FindString(at.stdout + "\n" + at.stderr); unknown != "" {
		j.warn("%s", unknown)
	}
	at.session, at.limited = f.tip, f.limited
	return at, nil
}

// follow readies a follower, and returns the session to resume. That session has no ID for a fresh start.
func (j *job) follow(resume string) (*follower, *statedb.Session, error) {
	f := &follower{
		database: j.home.Database(), opening: j.opening(), redactor: j.redactor,
		show:      func(payload eventlog.Payload) { j.log(j.transcript.lines(payload)...) },
		before:    map[string]*statedb.Session{},
		relations: map[string]eventlog.Relation{},
		progress:  map[string]convert.Progress{},
		shown:     map[string]int64{},
	}
	announced := false
	f.found = func(id string) {
		j.claim(id)
		if !announced {
			j.log(fieldsLine("init", cmp.Or(j.config.model, modelOf(j.settings).Model), id))
		}
		announced = true
		j.saveResumePoint(id)
	}
	// The session is claimed before its totals are read, so that another run's last writes are not booked to this one.
	free := resume == "" || j.claim(resume)
	tip, err := f.begin(resume)
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("cannot read %s, so the run could not be booked: %w", f.database, err)
	case resume == "":
		return f, &statedb.Session{}, nil
	case tip == nil:
		j.say("Hermes no longer has the session %s, so this run starts afresh.", resume)
	case !free || !j.claim(tip.ID):
		j.say("Another run is using the session %s, so this run starts afresh.", resume)
	default:
		return f, tip, nil
	}
	return j.follow("")
}

// lostSession reports whether the session went between herma's look and Hermes's.
func (at *attempt) lostSession() bool {
	return at.resumed && !at.State.Success() && len(at.usage) == 0 && strings.Contains(at.stdout+at.stderr, "Session not found")
}

// meta is what Paperclip shows of the invocation.
func (j *job) meta(args []string, prompt string) Object {
	env := map[string]string{}
	for name, value := range j.env {
		if _, own := j.config.env[name]; (own || strings.HasPrefix(name, "PAPERCLIP_")) && !strings.HasSuffix(name, "_JSON") {
			env[name] = j.redactor.Text(value, nil)
			if conf.HoldsSecret(name, value) {
				env[name] = "[REDACTED]"
			}
		}
	}
	shown := lists.Map(args, func(arg string) string { return j.redactor.Text(arg, nil) })
	return Object{"adapterType": AdapterType, "command": j.program, "cwd": j.cwd, "env": env,
		"commandArgs": append(shown, "--query=<prompt>"), "prompt": j.known.Masker().Replace(prompt)}
}
