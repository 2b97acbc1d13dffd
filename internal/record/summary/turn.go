package summary

import (
	"strings"
	"time"

	"herma/internal/base/lazy"
	"herma/internal/base/repeats"
	"herma/internal/record/eventlog"
)

// AlertPrefix starts each alert that herma sends. Hermes copies what it sends into the chat, where it is no reply.
const AlertPrefix = "herma on "

// A TurnState is how far a turn has come.
type TurnState string

// The states. A session without a message from the user has NoTurn.
const (
	NoTurn  TurnState = "none"
	Waiting TurnState = "waiting"
	Replied TurnState = "replied"
	// GivenUp says that Hermes closed the turn with a stock text in place of a reply.
	GivenUp TurnState = "given-up"
	// Stopped says that a limit, a pause or a stop ended the turn.
	Stopped TurnState = "stopped"
)

// A Turn is a message from the user and all that followed it.
type Turn struct {
	// State is empty in the summaries of earlier releases.
	State TurnState `json:"state"`
	// StepAt is the time of the message, or of the latest call or result.
	StepAt time.Time `json:"stepAt,omitzero"`
	// FromModel says that the reply has a stop reason. A text that Hermes delivered into the chat has none.
	FromModel bool `json:"fromModel,omitzero"`
	// Repeats is how often in a row the turn made the same calls with the same results, at most.
	Repeats int `json:"repeats,omitzero"`

	// Step holds the calls and results that Counter has yet to take, and Answered says that it has a result.
	Counter  repeats.Counter `json:"counter,omitzero"`
	Step     uint32          `json:"step,omitzero"`
	Answered bool            `json:"answered,omitzero"`
}

// isStockText reports whether Hermes wrote a text because the model gave none.
func isStockText(text string) bool {
	return text == "(empty)" || strings.HasPrefix(text, "Your request was not processed. Send it again") ||
		strings.HasPrefix(text, "This turn did not complete. Some actions may already have run")
}

func (t *Turn) add(at time.Time, payload eventlog.Payload) {
	switch p := payload.(type) {
	case *eventlog.Start:
		t.State = NoTurn
	case *eventlog.User:
		if !p.Native.Summary {
			*t = Turn{State: Waiting, StepAt: at, Repeats: t.carriedRepeats(p.Text)}
		}
	case *eventlog.Assistant:
		t.addText(p)
	case *eventlog.Call:
		t.endStep()
		t.State, t.StepAt, t.FromModel = Waiting, at, false
		t.Step = repeats.WithCall(t.Step, p.Name, p.Input)
	case *eventlog.Result:
		t.StepAt, t.Answered = at, true
		t.Step = repeats.WithResult(t.Step, p.Output)
	}
}

// carriedRepeats keeps the count when Hermes ends a turn at its limit of iterations, by asking in the user's name
// for a summary.
func (t *Turn) carriedRepeats(message string) int {
	if !strings.HasPrefix(message, "You've reached the maximum number of tool-calling iterations") {
		return 0
	}
	t.endStep()
	return t.Repeats
}

func (t *Turn) addText(reply *eventlog.Assistant) {
	said, _ := reply.Texts()
	said = strings.TrimSpace(said)
	if t.State != Waiting || said == "" || reply.Native.Summary || strings.HasPrefix(said, AlertPrefix) {
		return
	}
	t.endStep()
	t.State, t.FromModel = Replied, reply.StopReason != nil
	if isStockText(said) {
		t.State, t.FromModel = GivenUp, false
	} else if IsStop(said) {
		t.State = Stopped
	}
}

func (t *Turn) endStep() {
	if t.Answered {
		t.Repeats = max(t.Repeats, t.Counter.Add(t.Step))
		t.Step, t.Answered = 0, false
	}
}

var cronSession = lazy.Regexp(`^cron_(.+)_\d{8}_\d{6}$`)

// Job is the id of the cron job that started the session, or empty.
func (s *Summary) Job() string { return JobOf(s.NativeID) }

// JobOf is the id of the cron job in a session's id, or empty.
func JobOf(session string) string {
	if !strings.HasPrefix(session, "cron_") {
		return ""
	}
	return cronSession().ReplaceAllString(cronSession().FindString(session), "$1")
}
