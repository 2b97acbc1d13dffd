package limits

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/hermes"
	"herma/internal/record/eventlog"
	"herma/internal/record/ledger"
	"herma/internal/record/summary"
	"herma/internal/settings"
)

// A Call is a model call or a tool call, as the plugin describes it.
type Call struct {
	// Run names the turn at the top, and Began is the time of its first model call, in epoch seconds.
	Run   string  `json:"run"`
	Began float64 `json:"began"`
	// Sessions lead from the run's own to the one that makes the call.
	Sessions []string `json:"sessions"`
	// Turn is the caller's own. It differs from Run in a subagent, and in the turn that takes a subagent's result.
	Turn string `json:"turn"`

	// Step is the end of the model request, from the model's last reply on, and Length counts all of its items.
	Step   []jsontext.Value `json:"step"`
	Length int              `json:"length"`

	// These tell of a model call that has returned. Usage is nil if the provider gave none, and USD if Hermes has no price.
	Model  string          `json:"model"`
	Usage  *eventlog.Usage `json:"usage"`
	USD    *float64        `json:"usd"`
	Failed bool            `json:"failed"`
}

// A Verdict answers the plugin.
type Verdict struct {
	// Refusal is the text that takes the place of the call. It is empty if the call may go ahead.
	Refusal string `json:"refusal"`
	// Count says that the plugin is to report the call when it returns, and WantsStep that it is to send steps.
	Count     bool `json:"count"`
	WantsStep bool `json:"wantsStep"`
}

// A refusal is why a call may not go ahead.
type refusal struct{ brake, cause, reason, remedy string }

func (r refusal) String() string { return summary.StopPrefix + r.reason + ". " + r.remedy }

func (c Call) began() time.Time { return fromEpoch(c.Began) }

func fromEpoch(seconds float64) time.Time { return time.UnixMilli(int64(seconds * 1000)).UTC() }

func (c Call) session() string {
	if len(c.Sessions) == 0 {
		return ""
	}
	return c.Sessions[len(c.Sessions)-1]
}

func (b *Brakes) callerOf(home hermes.Home, c Call) spender {
	return b.spenderOf(home, cmp.Or(c.Sessions...))
}

func (c Call) entry(kind ledger.Kind, who spender, now time.Time) ledger.Entry {
	return ledger.Entry{
		Kind: kind, At: now, Scope: who.Scope, JobName: who.jobName, Session: c.session(), Run: c.Run, Began: c.began(),
		Subagent: c.Turn != c.Run,
	}
}

// BeforeTool judges a tool call. Only a pause or a stop refuses one. The verdict stands even with an error.
func (b *Brakes) BeforeTool(home hermes.Home, c Call) (Verdict, error) {
	who := b.callerOf(home, c)
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.readMarks()
	if r, refused := b.held(home, who, c); refused {
		return Verdict{Refusal: r.String()}, err
	}
	return Verdict{}, err
}

// BeforeModel judges a model call. The verdict stands even with an error.
func (b *Brakes) BeforeModel(home hermes.Home, c Call) (Verdict, error) {
	config, who := b.current(), b.callerOf(home, c)
	b.awaitFirstCatchUp(home, config)
	b.mu.Lock()
	defer b.mu.Unlock()
	err := b.readMarks()
	verdict := Verdict{
		Count:     config.isOn(),
		WantsStep: slices.ContainsFunc(config.limits, func(l settings.Limit) bool { return l.Unit == settings.Repeats }),
	}
	r, refused := b.held(home, who, c)
	if !refused && !config.isOn() {
		return verdict, err
	}
	now := b.now()
	totals, readErr := b.ledger.Totals(now)
	if !refused {
		at := position{spender: who, run: c.Run, began: c.began(), repeats: b.repeatsOf(c, now), now: now}
		r, refused = overLimit(reached(config.limits, b.marks, at, totals, b.zone), totals, now)
	}
	if !refused {
		return verdict, cmp.Or(err, readErr)
	}
	stop := c.entry(ledger.Stop, who, now)
	stop.Brake, stop.Cause, stop.Reason = r.brake, r.cause, r.reason
	writeErr := b.append(stop)
	verdict.Refusal = r.String()
	if len(config.owners) > 0 && strings.Contains(r.remedy, "'herma ") {
		verdict.Refusal += " In a chat, the command starts with /herma."
	}
	if isRepeat := totals.Job(who.Scope).FirstStopped != c.Run; who.Job != "" && !stop.Subagent && isRepeat {
		verdict.Refusal = summary.SilentPrefix + verdict.Refusal
	}
	return verdict, cmp.Or(err, readErr, writeErr)
}

// AfterModel counts a model call, whether or not it succeeded.
func (b *Brakes) AfterModel(home hermes.Home, c Call) error {
	who := b.callerOf(home, c)
	b.mu.Lock()
	defer b.mu.Unlock()
	config, entry := b.settings(), c.entry(ledger.Call, who, b.now())
	switch {
	case c.Failed:
	case c.Usage == nil || c.Usage.Total() <= 0:
		entry.Metering = ledger.Metering{Model: c.Model, Unmetered: true}
	default:
		entry.Spend, entry.Metering = price(c.Model, *c.Usage, c.USD, config.prices)
	}
	entry.Spend.Calls, entry.Prices = 1, config.pricesID
	return b.append(entry)
}

// held finds the pause or the stop that holds a call back.
func (b *Brakes) held(home hermes.Home, who spender, c Call) (r refusal, refused bool) {
	for _, mark := range b.marks {
		switch {
		case mark.Kind == Pause && slices.Contains([]string{"", JobMark(who.Job), ProfileMark(who.Profile)}, mark.Name):
			return refusal{
				brake: string(Pause), cause: mark.fileName(), reason: b.PauseInWords(mark, home),
				remedy: "To go on, the owner runs '" + ResumeCommand(mark) + "'.",
			}, true
		case mark.Kind == Stop && slices.Contains(c.Sessions, mark.Name) && !c.began().After(mark.Since):
			r, refused = refusal{
				brake: string(Stop), cause: mark.fileName(), reason: "the owner ended this run with 'herma stop'",
				remedy: "A new message goes on with the session.",
			}, true
		}
	}
	return r, refused
}

// overLimit words the refusal for the limits that are reached, if there are any.
func overLimit(uses []Use, totals *ledger.Totals, now time.Time) (r refusal, refused bool) {
	if len(uses) == 0 {
		return r, false
	}
	var reasons, commands []string
	for _, use := range uses {
		reasons = append(reasons, fmt.Sprintf("the limit %s is reached (%s)", use.Name, use.inWords()))
		commands = append(commands, "'"+liftCommand(use.Name)+"'")
	}
	period := totals.Day(now)
	if uses[0].Period == settings.Month {
		period = totals.Month(now)
	}
	return refusal{
		brake: uses[0].Name, cause: uses[0].Name + " " + period, reason: strings.Join(reasons, ", and "),
		remedy: "To make an exception, the owner runs " + strings.Join(commands, " and ") + ". The session can be resumed.",
	}, true
}
