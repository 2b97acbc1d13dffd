package paperclip

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"herma/internal/eventlog"
	"herma/internal/hermes"
	"herma/internal/ingest"
	"herma/internal/lazy"
	"herma/internal/proctree"
	"herma/internal/redact"
	"herma/internal/secrets"
	"herma/internal/statedb"
)

// job is one run.
type job struct {
	*Adapter
	*Request
	*setup
	cwd   string
	flags []string

	redactor *redact.Redactor
	known    secrets.Known
	importer *ingest.Importer
	claims   map[string]*flock.Flock

	transcript transcript
	sending    sync.Mutex
	send       func(Message)
	warnings   []string
}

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

// Execute runs Hermes once. Ending the context cancels the run, which is still booked and recorded.
func (a *Adapter) Execute(ctx context.Context, request *Request, send func(Message)) *Result {
	request.RunID = cmp.Or(request.RunID, rand.Text())
	j := &job{Adapter: a, Request: request, send: send, claims: map[string]*flock.Flock{}, importer: &ingest.Importer{Store: a.Store, Now: a.Now}}
	defer j.release()
	began := a.Now()
	if code, err := j.prepare(); err != nil {
		return j.refusal(code, err)
	}
	// While Hermes starts, the store learns the run's keys and is read into memory.
	warming, warmed := context.WithCancel(context.WithoutCancel(ctx))
	var background sync.WaitGroup
	defer background.Wait()
	defer warmed()
	lasting := j.lastingSecrets()
	background.Go(func() {
		if len(lasting) > 0 {
			_ = j.importer.Learn(warming, lasting) // recording tries again, and reports
		}
		_, _ = a.Store.List()
	})

	limited, cancel := context.WithTimeout(ctx, j.config.timeout)
	defer cancel()
	resume, unfinished := j.sessionToResume()
	last, err := j.attempt(limited, resume, !unfinished)
	if err == nil && last.lostSession() && limited.Err() == nil {
		j.say("Hermes cannot resume the session %s, so this run starts afresh.", resume)
		last, err = j.attempt(limited, "", false)
	}
	if ctx.Err() != nil && last == nil {
		return j.cancelled(j.refusal("cancelled", errors.New("the run was cancelled before Hermes started")))
	} else if err != nil {
		return j.refusal("hermes_start_failed", err)
	}
	last.timedOut = last.Stopped && ctx.Err() == nil
	result := j.conclude(last, began)
	result.ClearSession = !j.config.persist || j.givenSession() != "" && last.session == ""
	if ctx.Err() != nil {
		return j.cancelled(result)
	}
	return result
}

// prepare checks what can be checked before Hermes starts. The code is for Paperclip.
func (j *job) prepare() (code string, err error) {
	if j.setup, err = j.setUp(j.Config); err != nil {
		return "hermes_config_invalid", err
	} else if j.missing != nil {
		return "hermes_cli_not_found", j.missing
	}
	j.cwd, err = j.workingDirectory(j.Context)
	if err := cmp.Or(err, checkTarget(j.Target), j.approvalsUndone()); err != nil {
		return "hermes_config_invalid", err
	}
	if j.cwd == "" { // never the server's own, which may hold its keys
		j.cwd = filepath.Join(j.home.Dir, "workspace")
	}
	if err := os.MkdirAll(j.cwd, 0o700); err != nil {
		return "hermes_config_invalid", fmt.Errorf("cannot use the working directory: %w", err)
	}
	j.env["PWD"] = j.cwd
	for name, value := range j.runVariables() {
		if j.env[name] = value; value == "" {
			delete(j.env, name)
		}
	}
	j.known, _ = secrets.Of(j.home)
	j.known = append(append(j.known, j.lastingSecrets()...),
		redact.Secret{Name: "PAPERCLIP_API_KEY", Value: j.AuthToken}, redact.Secret{Name: "PAPERCLIP_RUNTIME_TOOLS_TOKEN", Value: j.env["PAPERCLIP_RUNTIME_TOOLS_TOKEN"]})
	j.redactor = j.known.Redactor(j.Store)
	for _, problem := range j.skills(j.Request, j.setup).link(false) {
		j.warn("%s", problem)
	}
	return "", nil
}

// lastingSecrets are the keys in Hermes's environment. Paperclip's tokens are new at every run, so
// they are left to the redactor's shapes where those find them.
func (j *job) lastingSecrets() (found []redact.Secret) {
	// Paperclip says which variables it filled from its secrets, whatever they are called.
	for _, entry := range j.Context.list("paperclipSecrets.manifest") {
		if name := (Object{"entry": entry}).text("entry.envKey"); j.env[name] != "" {
			found = append(found, redact.Secret{Name: name, Value: j.env[name]})
		}
	}
	for name, value := range j.env {
		isToken := name == "PAPERCLIP_API_KEY" || name == "PAPERCLIP_RUNTIME_TOOLS_TOKEN"
		if isToken && !strings.HasPrefix(value, "eyJ") || !strings.HasPrefix(name, "PAPERCLIP_") && redact.SecretName(name) {
			found = append(found, hermes.SecretsIn(name, value)...)
		}
	}
	return found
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
		defer func() { _ = os.Remove(file) }()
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
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = j.cwd, j.env.environ(), &stdout, &stderr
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
	at.stdout, at.stderr = plain(stdout.tail), plain(stderr.tail)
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

// follow readies a follower. The session is the one to resume, and has no ID for a fresh start.
func (j *job) follow(resume string) (*follower, *statedb.Session, error) {
	f := &follower{database: j.home.Database(), opening: j.opening(), redactor: j.redactor}
	f.show = func(payload eventlog.Payload) { j.log(j.transcript.lines(payload)...) }
	announced := false
	f.found = func(id string) {
		if j.claim(id); !announced {
			j.log(fieldsLine("init", cmp.Or(j.config.model, modelOf(j.settings).Model), id))
		}
		announced = true
		j.keepCarry(id)
	}
	// The claim comes before the readings, which another run's last writes would spoil.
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
			if env[name] = j.redactor.Text(value, nil); hermes.HoldsSecret(name, value) {
				env[name] = "[REDACTED]"
			}
		}
	}
	shown := make([]string, len(args))
	for i, arg := range args {
		shown[i] = j.redactor.Text(arg, nil)
	}
	return Object{"adapterType": AdapterType, "command": j.program, "cwd": j.cwd, "env": env,
		"commandArgs": append(shown, "--query=<prompt>"), "prompt": j.known.Masker().Replace(prompt)}
}

func (j *job) tell(message Message) {
	j.sending.Lock()
	defer j.sending.Unlock()
	j.send(message)
}

func (j *job) log(lines ...string) {
	for _, line := range lines {
		j.tell(Message{Log: line})
	}
}

func (j *job) say(format string, args ...any) {
	j.log(textLine(systemMark, fmt.Sprintf(format, args...)))
}

// warn notes a fault that does not fail the run.
func (j *job) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	j.sending.Lock()
	defer j.sending.Unlock()
	if !slices.Contains(j.warnings, text) {
		j.warnings = append(j.warnings, text)
		j.send(Message{Log: textLine(systemMark, "Warning: "+text)})
	}
}
