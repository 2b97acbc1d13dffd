package guard

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lazy"
	"herma/internal/guard/rules"
	"herma/internal/hermes"
	"herma/internal/hermes/running"
	"herma/internal/record/secrets"
	"herma/internal/record/store"
	"herma/internal/record/summary"
)

// Call is a tool call that Hermes is about to make, with what only its process knows.
type Call struct {
	Tool    string         `json:"tool"`
	Args    jsontext.Value `json:"args"`
	Cwd     string         `json:"cwd"`
	Session string         `json:"session"`
	// Sessions lead from that of the turn or cron run to the caller's. A subagent has one of its own.
	Sessions []string `json:"sessions"`
	// PID is that of the Hermes process. A plugin of version 1.1 does not send it.
	PID  int  `json:"pid"`
	Yolo bool `json:"yolo"`
	Cron bool `json:"cron"`
	// SingleQuery says that Hermes answers one question and exits, as with "chat -q".
	SingleQuery bool `json:"singleQuery"`
	Subagent    bool `json:"subagent"`
	// Terminal and Chat say where a person may be. HasGate says that this Hermes has a gate for plugins' questions.
	Terminal bool `json:"terminal"`
	Chat     bool `json:"chat"`
	HasGate  bool `json:"hasGate"`
	// Attended is sent in place of those by a plugin of version 1.1, which works out for itself how to ask.
	Attended bool `json:"attended"`
	// HermesAsks says that Hermes's own patterns flag the call.
	HermesAsks bool `json:"hermesAsks"`
	// Delegated is the posture that the delegations above this call asked for.
	Delegated Posture `json:"delegated"`
	// CanDelegate says that this Hermes tells which subagent a delegation starts.
	CanDelegate bool `json:"canDelegate"`
	// MayDefer says that the plugin can send the call again, from a thread on which a person can be asked.
	MayDefer bool `json:"mayDefer"`
	// Brief says that the plugin has left out who can be asked, which is slow to find out and matters for few calls.
	Brief bool `json:"brief"`
	// Trial keeps the call out of the log.
	Trial bool `json:"trial"`
}

func (c Call) sessions() []string {
	all := slices.DeleteFunc(append(slices.Clone(c.Sessions), c.Session), func(session string) bool { return session == "" })
	if len(all) == 0 {
		return []string{""}
	}
	return all
}

// job is the id of the cron job in whose run the call is made, or empty.
func (c Call) job() string { return summary.JobOf(c.sessions()[0]) }

// A Route is a way to put a question to a person.
type Route string

// The routes.
const (
	// Gate is Hermes's own approval gate, which reaches a terminal or a chat.
	Gate Route = "gate"
	// Terminal is the terminal's prompt, called directly.
	Terminal Route = "terminal"
)

// Directive is what the plugin is to do with a call.
type Directive struct {
	Action rules.Level `json:"action"`
	// Deferred says that nothing is decided or logged yet: the plugin must send the call again.
	Deferred bool `json:"deferred,omitzero"`
	// WantsAll answers a Brief call that is not simply allowed. The plugin must send it again in full.
	WantsAll bool `json:"wantsAll,omitzero"`
	// Message is for the model if the call is refused. Subject and Question are for the person who is asked.
	Message  string `json:"message,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Question string `json:"question,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Via      Route  `json:"via,omitempty"`
	// ID names the log's entry, for the person's answer.
	ID string `json:"id,omitempty"`
	// Delegated is the posture for the subagents that this call starts.
	Delegated Posture `json:"delegated,omitempty"`
}

// A Guard serves one home.
type Guard struct {
	Home   hermes.Home
	Store  *store.Store
	Getenv func(string) string
	Now    func() time.Time
	// Cache keeps each home's settings until their files change. It may be nil.
	Cache *lazy.Cache[*Settings]
	// Written may be nil too.
	Written *Written
	// Save copies files and folders whole, or fails. Without it nothing counts as saved.
	Save func(ctx context.Context, home hermes.Home, paths []string) error

	// proofFolder is where the proofs are, if they are not the guard's own.
	proofFolder string
}

// settings returns the home's settings. The caller must not change them.
func (g Guard) settings() *Settings {
	if g.Cache == nil {
		return Load(g.Home, g.Getenv)
	}
	stamp := fsutil.Stamp(g.Home.ConfigPath(), filepath.Join(g.Home.Dir, ".env"))
	s, _ := g.Cache.Get(g.Home.Dir, stamp, func() (*Settings, error) { return Load(g.Home, g.Getenv), nil })
	return s
}

// Judge decides about a call. If the log cannot be written, the decision stands and the error says so.
func (g Guard) Judge(call Call) (Directive, error) {
	s, args := g.settings(), jsonobj.Parse(call.Args)
	// Hermes names a cron job's session after the job, so this holds even if a release moves its marker again.
	call.Cron = call.Cron || strings.HasPrefix(call.Session, "cron_") || call.job() != ""
	j, lifted, err := g.judge(s, call)
	d := Directive{Action: rules.Allow}
	if call.Tool == "delegate_task" {
		d.Delegated = delegated(args).tighter(call.Delegated)
		if d.Delegated != Yolo && !call.CanDelegate {
			j = rules.Judgement{Verdict: cannotDelegate}
		}
	}
	switch {
	case j.Level != rules.Allow && call.Brief:
		return Directive{Action: rules.Block, WantsAll: true}, nil
	case j.Level == rules.Ask && call.MayDefer:
		return Directive{Action: rules.Ask, Deferred: true}, nil
	case j.Level != rules.Block:
		if cause := g.remember(call, j); cause != nil {
			j = rules.Judgement{Verdict: rules.Verdict{
				Level:  rules.Block,
				Rule:   "config",
				Reason: "the guard cannot note which variable holds the key: " + cause.Error(),
			}}
		}
	}
	if j.Level == rules.Allow && lifted.Level == "" {
		return d, err
	}
	d, decideErr := g.decide(s, call, j, lifted, d)
	return d, errors.Join(err, decideErr)
}

// decide completes the directive for a call that the rules do not simply allow, and logs it.
func (g Guard) decide(s *Settings, call Call, j rules.Judgement, lifted rules.Verdict, d Directive) (_ Directive, err error) {
	known, _ := secrets.Of(g.Home) // the start has told of unreadable files
	redactor := known.Redactor(g.Store)
	redact := func(text string) string { return redactor.Text(text, nil) }
	entry := Entry{
		ID: rand.Text(), At: g.Now().UTC(), Session: call.Session, Profile: g.Home.Profile, Tool: call.Tool,
		Subject: clip(redact(subjectOf(jsonobj.Parse(call.Args)))), Verdict: lifted, Outcome: Excepted,
	}
	why := ""
	if j.Level != rules.Allow {
		entry.Verdict = j.Verdict
		entry.Outcome, why = s.outcome(call, j.Verdict)
		if part := clip(redact(j.Part())); part != entry.Subject {
			entry.Part = part
		}
	}
	entry.Reason = redact(entry.Reason)
	if needsPerson := entry.Outcome == Asked || why == nobodyToAsk; needsPerson && !call.Trial {
		if g.savesTargets(s, call, j) {
			entry.Outcome = Saved
		} else {
			why, err = g.consultQueue(call, j, redact, &entry, why)
		}
	}
	switch entry.Outcome {
	case Blocked, Refused:
		d.Action = rules.Block
	case Asked:
		d.Action = rules.Ask
		d.Via = s.route(call)
		d.ID = entry.ID
		d.Rule = entry.Rule
		d.Subject, d.Question = entry.Subject, "herma: "+entry.Reason+": "+entry.Subject
	}
	if d.Action != rules.Allow {
		if line := allowLine(j, call.job()); line == redact(line) {
			entry.Allow = line
		}
		d.Message = fmt.Sprintf("BLOCKED by the herma guard, rule %s: %s; %s. Do not try another way to the same end.",
			entry.Rule, entry.Reason, why)
	}
	if d.Message != "" && entry.Safer != "" {
		d.Message += " Safer: " + entry.Safer + "."
	}
	if call.Trial {
		return d, err
	}
	return d, errors.Join(err, g.log(entry))
}

const nobodyToAsk = "it needs a person's approval, and nobody can be asked here"

var cannotDelegate = rules.Verdict{
	Level: rules.Block, Rule: "config", Reason: `this Hermes is too old for herma to enforce "approvals" on a subagent`,
}

// judge applies the rules and the user's exceptions to a call. lifted is the verdict that those have lifted, if any.
func (g Guard) judge(s *Settings, call Call) (j rules.Judgement, lifted rules.Verdict, err error) {
	policy := s.onThisMachine()
	policy.AgentWrote = g.Written.has
	policy.HeldKeys = func() (held map[string]string) {
		held, err = g.heldIn(call.sessions())
		return held
	}
	policy.IsHermes = func(pid int) bool {
		process, exists := running.ProcessOf(pid)
		return pid > 0 && pid == call.PID || exists && running.GatewayIs(g.Home, process)
	}
	j = policy.Tool(call.Tool, call.Args, call.Cwd)
	if j.Level == rules.Allow {
		return j, lifted, err
	}
	exceptions, listErr := g.Exceptions().For(g.Home.Profile)
	before := j.Verdict
	if j = j.Except(exceptions, call.job()); j.Level == rules.Allow {
		lifted = before
	}
	return j, lifted, errors.Join(err, listErr)
}

// Exceptions are those of the guard's store.
func (g Guard) Exceptions() Exceptions { return Exceptions{Store: g.Store.Dir(), Now: g.Now} }

// remember keeps what later calls are judged by. Without that a key could not be followed, so the call must not run.
func (g Guard) remember(call Call, j rules.Judgement) error {
	if call.Trial {
		return nil
	}
	g.Written.add(j.Written)
	return g.hold(call.sessions(), j.HeldKeys)
}

// outcome says what becomes of a call that is not simply allowed, and what to tell the model if it does not run.
func (s *Settings) outcome(call Call, verdict rules.Verdict) (outcome Outcome, why string) {
	const final = "no approval lifts this"
	switch posture := s.Posture(call.Yolo, call.Cron).tighter(call.Delegated); {
	case verdict.Level == rules.Block:
		return Blocked, final
	case posture == Yolo:
		return Passed, final
	case posture == Deny:
		return Refused, "the user's settings refuse such calls"
	case s.route(call) == "":
		return Refused, nobodyToAsk
	case call.HermesAsks && s.hermesPrompts(call) && s.Config.Get("approvals.mode").String() == "manual":
		return LeftToHermes, final
	}
	return Asked, "the user did not approve it"
}

// hermesPrompts reports whether Hermes's own prompts reach a person. Otherwise Hermes answers them itself.
func (s *Settings) hermesPrompts(call Call) bool {
	return !call.Yolo && !call.Subagent && !s.approvalsOff()
}

// route is the way to a person, or empty if nobody can be asked.
func (s *Settings) route(call Call) Route {
	switch {
	case call.Cron, call.SingleQuery:
		return ""
	case call.Attended, call.HasGate && s.hermesPrompts(call) && (call.Terminal || call.Chat):
		return Gate
	case call.Terminal:
		return Terminal
	}
	return ""
}

// Answer logs what the person said to an ask.
func (g Guard) Answer(id string, approved bool) error {
	outcome := Denied
	if approved {
		outcome = Approved
	}
	return g.log(Entry{ID: id, At: g.Now().UTC(), Outcome: outcome})
}

// delegated is the strictest posture that a delegation or one of its tasks asks for.
func delegated(args jsonobj.Object) Posture {
	posture := Yolo.tighter(Posture(strings.ToLower(args.String("approvals"))))
	for _, task := range jsonobj.Items(args.Get("tasks")) {
		posture = posture.tighter(Posture(strings.ToLower(jsonobj.Parse(task).String("approvals"))))
	}
	return posture
}

// subjectOf is the argument that says most about a call.
func subjectOf(args jsonobj.Object) string {
	subject := args.String("command", "data", "code", "path", "url", "image_url", "script", "monitor_script", "patch")
	return cmp.Or(subject, strings.Join(args.Strings("urls"), " "), "(see the session)")
}

// longestSubject is how much of a call the log keeps.
const longestSubject = 2000

func clip(text string) string {
	if len(text) > longestSubject {
		return strings.ToValidUTF8(text[:longestSubject], "") + "…"
	}
	return text
}

// SecretFiles are those whose change calls for new masks, whether or not they exist yet.
func (g Guard) SecretFiles() []string {
	return append(g.Home.SecretFiles(), filepath.Join(g.Home.Dir, ".env"), filepath.Join(g.Home.Dir, "auth.json"))
}
