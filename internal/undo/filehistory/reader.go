package filehistory

import (
	"cmp"
	"slices"
	"strings"

	"herma/internal/base/jsonobj"
	"herma/internal/base/words"
	"herma/internal/record/edits"
	"herma/internal/record/eventlog"
	"herma/internal/record/store"
	"herma/internal/record/summary"
	"herma/internal/record/witness"
	"herma/internal/view/timeline"
)

// reader is the state of one pass over a log.
type reader struct {
	*History
	prompt, said *Message
	// waiting are the calls of file tools that have no result yet.
	waiting      eventlog.Joiner[waitingCall]
	replacements map[string]replacement // by call
	reads        edits.Reads
	// tracked is tracking's id of the latest result, whose file events follow it.
	tracked string
}

type waitingCall struct {
	Command
	args jsonobj.Object
}

func (h *History) read(log *store.Log) error {
	r := reader{History: h, replacements: map[string]replacement{}}
	for e, err := range eventlog.Events(log.Reader()) {
		if err != nil {
			return err
		}
		h.Events++
		h.hashes, h.times = append(h.hashes, e.Hash), append(h.times, e.Time())
		r.event(e)
	}
	for _, call := range r.waiting.Unanswered() {
		if call.Tool != "read_file" { // it may have run before Hermes was killed
			h.Commands = append(h.Commands, call.Command)
		}
	}
	slices.SortFunc(h.Commands, func(a, b Command) int { return a.Seq - b.Seq })
	h.writers = map[string][]*Command{}
	for i, c := range h.Commands {
		for _, name := range c.effect.Names() {
			h.writers[name] = append(h.writers[name], &h.Commands[i])
		}
	}
	for _, edit := range h.Edits {
		h.contents.link(edit)
	}
	return nil
}

func (r *reader) event(e eventlog.Event) {
	payload := e.Decode()
	if call, ok := payload.(*eventlog.Call); ok {
		r.call(e, call.Unwrapped())
		return
	}
	call, _ := r.waiting.Answer(payload)
	switch p := payload.(type) {
	case *eventlog.Start:
		r.started = e.Time()
		r.Project = eventlog.OrEmpty(p.Cwd)
		// Compression can begin a session in the middle of a turn.
		if p.Native.Relation == eventlog.Continuation && r.parent != nil {
			r.prompt = r.parent.lastPrompt()
		}
	case *eventlog.User:
		if !p.Native.Summary {
			r.prompt, r.said = &Message{Session: r.ID, Seq: e.Seq, Text: p.Text}, nil
			r.prompts = append(r.prompts, r.prompt)
		}
	case *eventlog.Assistant:
		if !p.Native.Summary {
			r.said = &Message{Session: r.ID, Seq: e.Seq, Text: timeline.Text(p)}
			r.replies = append(r.replies, r.said)
		}
	case *eventlog.Result:
		r.noteTracked(e, p)
		r.dropRefused(p)
		if call.Tool == "read_file" && !p.IsError {
			if content, whole := r.reads.Add(call.args, jsonobj.Parse([]byte(p.Output))); whole {
				r.contents.know(content)
			}
		}
		for _, u := range p.Native.Unproven {
			r.addEdit(e, Edit{Path: u.Path, Tool: p.Native.ToolName, Unproven: cmp.Or(u.Reason, "no reason is given"),
				deleted: u.Kind == edits.Delete, Existed: u.Kind == edits.Delete || u.Kind == edits.Patch})
		}
	case *eventlog.Diff:
		edit := Edit{Path: p.Path, Tool: p.Source, Before: eventlog.OrEmpty(p.BeforeHash), After: p.AfterHash,
			diff: p.Diff, call: p.ToolUseID, Existed: p.Native.Before == "existed", replaced: r.replacements[p.ToolUseID]}
		edit.wasAbsent = edit.Before == "" && p.Native.Before == "absent"
		if edit.After == "" {
			edit.Unproven = "its event has no hash"
		}
		r.addEdit(e, edit)
		r.offerCopies(p.Native, edit.Before, edit.After)
	case *eventlog.Delete:
		r.addEdit(e, Edit{Path: p.Path, Tool: p.Source, Before: p.BeforeHash, deleted: true, call: p.ToolUseID})
		r.offerCopies(p.Native, p.BeforeHash)
	}
}

// noteTracked takes a tracked call off the commands whose changes the log does not show.
func (r *reader) noteTracked(e eventlog.Event, p *eventlog.Result) {
	if r.tracked = p.Native.Tracked; r.tracked == "" {
		return
	}
	r.results[r.tracked] = e.Seq
	for i, command := range slices.Backward(r.Commands) {
		if command.call == p.ToolUseID {
			command.tracked = r.tracked
			r.Commands, r.trackedCommands = slices.Delete(r.Commands, i, i+1), append(r.trackedCommands, command)
			return
		}
	}
}

// dropRefused takes a call that the guard did not let run off the commands.
func (r *reader) dropRefused(p *eventlog.Result) {
	const refusal = "BLOCKED by the herma guard"
	if !strings.Contains(p.Output, refusal) || !strings.HasPrefix(jsonobj.Parse([]byte(p.Output)).String("error"), refusal) {
		return
	}
	for i, command := range slices.Backward(r.Commands) {
		if command.call == p.ToolUseID {
			r.Commands = slices.Delete(r.Commands, i, i+1)
			return
		}
	}
}

// offerCopies lets tracking's copies stand in for contents that no diff leads to. A log from elsewhere gets none of
// them, and no log gets those of private files.
func (r *reader) offerCopies(native eventlog.FileNative, hashes ...eventlog.Hash) {
	if r.tracked != "" && r.stored.Origin != nil && !witness.IsPrivate(native.Withheld) {
		for _, hash := range hashes {
			r.contents.copied[hash] = true
		}
	}
}

// addEdit notes an edit, with the event that tells of it and the messages that led to it.
func (r *reader) addEdit(e eventlog.Event, edit Edit) {
	edit.Session, edit.Seq, edit.At, edit.Tracked = r.ID, e.Seq, e.Time(), r.tracked
	edit.Path = slashed(edit.Path)
	edit.Prompt, edit.Said = r.prompt, r.said
	if n := len(r.Edits); edit.wasAbsent && n > 0 {
		if last := r.Edits[n-1]; last.deleted && last.call == edit.call && last.Before == edit.After {
			edit.MovedFrom = last
		}
	}
	r.Edits = append(r.Edits, &edit)
}

func (r *reader) call(e eventlog.Event, p *eventlog.Call) {
	args := jsonobj.Parse(p.Input)
	command := Command{Seq: e.Seq, Tool: p.Name, Session: r.ID, At: e.Time(), call: p.ToolUseID}
	describe := func() Command {
		command.Text = words.Clip(timeline.Subject(p), 200)
		return command
	}
	switch p.Name {
	case "read_file", "write_file", "patch":
		r.waiting.Call(p.ToolUseID, waitingCall{Command: describe(), args: args})
		r.replacements[p.ToolUseID] = replacement{args.String("old_string"), args.String("new_string")}
	case "execute_code", "skill_manage", "memory":
		r.Commands = append(r.Commands, describe())
	default:
		if !summary.IsShell(p.Name) {
			return
		}
		text := args.String("command")
		command.effect = edits.EffectOf(text)
		if command.effect.May || text == "" {
			r.Commands = append(r.Commands, describe())
		}
	}
}
