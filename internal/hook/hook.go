package hook

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/guard"
	"herma/internal/hermes"
	"herma/internal/jsonobj"
	"herma/internal/secrets"
	"herma/internal/store"
)

// Call is a tool call that Hermes is about to make, with what only its process knows.
type Call struct {
	Tool    string         `json:"tool"`
	Args    jsontext.Value `json:"args"`
	Cwd     string         `json:"cwd"`
	Session string         `json:"session"`
	Yolo    bool           `json:"yolo"`
	Cron    bool           `json:"cron"`
	// Attended says that a person can be asked, and HermesAsks that Hermes is going to ask them itself.
	Attended   bool `json:"attended"`
	HermesAsks bool `json:"hermesAsks"`
	// Delegated is the posture that the delegations above this call asked for.
	Delegated Posture `json:"delegated"`
	// CanDelegate says that this Hermes tells which subagent a delegation starts.
	CanDelegate bool `json:"canDelegate"`
	// Trial keeps the call out of the log.
	Trial bool `json:"trial"`
}

// Directive is what the plugin is to do with a call.
type Directive struct {
	Action guard.Level `json:"action"`
	// Message is for the model if the call is refused. Subject and Question are for the person who is asked.
	Message  string `json:"message,omitempty"`
	Subject  string `json:"subject,omitempty"`
	Question string `json:"question,omitempty"`
	Rule     string `json:"rule,omitempty"`
	// ID names the log's entry, for the person's answer.
	ID string `json:"id,omitempty"`
	// Delegated is the posture for the subagents that this call starts.
	Delegated Posture `json:"delegated,omitempty"`
}

// Hook serves one home.
type Hook struct {
	Home   hermes.Home
	Store  *store.Store
	Getenv func(string) string
	Now    func() time.Time
}

// Judge decides about a call. If the log cannot be written, the decision stands and the error says so.
func (h Hook) Judge(call Call) (Directive, error) {
	s, args := Load(h.Home, h.Getenv), jsonobj.Parse(call.Args)
	s.Policy.RealPath, s.Policy.LookUp = realPath, lookUp
	for _, dirs := range []*[]string{&s.Policy.HermesHomes, &s.Policy.Herma} {
		*dirs = append(*dirs, realPath((*dirs)[0]))
	}
	verdict := s.Policy.Tool(call.Tool, args, call.Cwd)
	if script := args.String("script"); call.Tool == "cronjob" && script != "" && verdict.Level == guard.Allow {
		verdict = s.Policy.Script(script, h.cronScript(script))
	}
	d := Directive{Action: guard.Allow}
	if call.Tool == "delegate_task" {
		if d.Delegated = delegated(args).tighter(call.Delegated); d.Delegated != Yolo && !call.CanDelegate {
			return Directive{Action: guard.Block, Message: "This Hermes is too old for herma to enforce \"approvals\" on a subagent."}, nil
		}
	}
	if verdict.Level == guard.Allow {
		return d, nil
	}
	known, _ := secrets.Of(h.Home)
	redactor := known.Redactor(h.Store)
	entry := Entry{ID: rand.Text(), At: h.Now().UTC(), Session: call.Session, Profile: h.Home.Profile, Tool: call.Tool, Verdict: verdict}
	entry.Subject, entry.Reason = clip(redactor.Text(Subject(args), nil)), redactor.Text(verdict.Reason, nil)
	why := "no approval lifts this"
	switch posture := s.Posture(call.Yolo, call.Cron).tighter(call.Delegated); {
	case verdict.Level == guard.Block:
		d.Action, entry.Outcome = guard.Block, Blocked
	case posture == Yolo:
		entry.Outcome = Passed
	case posture == Deny:
		d.Action, entry.Outcome, why = guard.Block, Refused, "the user's settings refuse such calls"
	case !call.Attended:
		d.Action, entry.Outcome, why = guard.Block, Refused, "it needs a person's approval, and nobody can be asked here"
	case call.HermesAsks && s.Config.Get("approvals.mode").String() == "manual":
		entry.Outcome = LeftToHermes
	default:
		d.Action, entry.Outcome, why = guard.Ask, Asked, "the user did not approve it"
		d.ID, d.Rule, d.Subject, d.Question = entry.ID, verdict.Rule, entry.Subject, "herma: "+entry.Reason+": "+entry.Subject
	}
	d.Message = fmt.Sprintf("BLOCKED by the herma guard, rule %s: %s; %s. Do not try another way to the same end.", verdict.Rule, entry.Reason, why)
	if verdict.Safer != "" {
		d.Message += " Safer: " + verdict.Safer + "."
	}
	if call.Trial {
		return d, nil
	}
	return d, h.log(entry)
}

// Answer logs what the person said to an ask.
func (h Hook) Answer(id string, approved bool) error {
	return h.log(Entry{ID: id, At: h.Now().UTC(), Outcome: map[bool]Outcome{true: Approved, false: Denied}[approved]})
}

// delegated is the strictest posture that a delegation or one of its tasks asks for.
func delegated(args jsonobj.Object) Posture {
	posture := Yolo.tighter(Posture(strings.ToLower(args.String("approvals"))))
	for _, task := range jsonobj.Items(args.Get("tasks")) {
		posture = posture.tighter(Posture(strings.ToLower(jsonobj.Parse(task).String("approvals"))))
	}
	return posture
}

// Subject is the argument that says most about a call.
func Subject(args jsonobj.Object) string {
	return cmp.Or(args.String("command", "data", "code", "path", "url", "image_url", "script", "patch"), strings.Join(args.Strings("urls"), " "), "(see the session)")
}

func clip(text string) string {
	const most = 2000
	if len(text) > most {
		return strings.ToValidUTF8(text[:most], "") + "…"
	}
	return text
}

func (h Hook) cronScript(name string) string {
	if !filepath.IsAbs(name) {
		name = filepath.Join(h.Home.Dir, "scripts", name)
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || info.Size() > guard.MaxCommand {
		return ""
	}
	content, _ := os.ReadFile(name)
	return string(content)
}

// realPath follows the links in as much of a path as exists.
func realPath(name string) string {
	if target, err := filepath.EvalSymlinks(name); err == nil {
		return target
	} else if dir := filepath.Dir(name); dir != name && len(name) < 4096 {
		return filepath.Join(realPath(dir), filepath.Base(name))
	}
	return name
}

// lookUp resolves a name that a tool is about to resolve anyway. If that fails, so will the tool.
func lookUp(host string) []netip.Addr {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return addresses
}

// SecretFiles are those whose change calls for new masks, whether or not they exist yet.
func (h Hook) SecretFiles() []string {
	return append(h.Home.SecretFiles(), filepath.Join(h.Home.Dir, ".env"), filepath.Join(h.Home.Dir, "auth.json"))
}
