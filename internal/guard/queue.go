package guard

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/fsutil"
	"herma/internal/base/jsonobj"
	"herma/internal/base/lists"
	"herma/internal/guard/approvals"
	"herma/internal/guard/rules"
)

// Approvals is the queue in the guard's store.
func (g Guard) Approvals() approvals.Queue { return approvals.Queue{Store: g.Store.Dir(), Now: g.Now} }

// consultQueue uses an approval of the call if there is one, and otherwise queues a call that nobody can be asked about.
// It notes the result in the entry, and returns what to tell the model.
func (g Guard) consultQueue(call Call, j rules.Judgement, redact func(string) string, entry *Entry, why string) (string, error) {
	wanted := g.requestFor(call, j, redact)
	request, isApproved, err := g.Approvals().Attempt(wanted, entry.Outcome == Refused)
	switch {
	case errors.Is(err, approvals.ErrFull):
		return why + "; it was not queued, because " + err.Error(), nil
	case err != nil:
		return why, err
	case isApproved:
		entry.Outcome, entry.Request = Approved, request.ID
	case entry.Outcome == Refused && request.State == approvals.Denied:
		entry.Request = request.ID
		return "the user has denied it. Carry on without it", nil
	case entry.Outcome == Refused:
		entry.Request = request.ID
		return why + ". It waits for the user as request " + request.ID + ". Carry on without it, and say that it was left undone", nil
	}
	return why, nil
}

// howItRuns are the arguments of the terminal tool that do not change what a command does.
var howItRuns = []string{"timeout", "background", "pty", "notify_on_complete", "watch_patterns"}

func (g Guard) requestFor(call Call, j rules.Judgement, redact func(string) string) approvals.Request {
	whole := call.Args.Clone()
	_ = whole.Format(jsontext.ReorderRawObjects(true), jsontext.AllowInvalidUTF8(true)) // as it is, it only matches less often
	args, text, workdir := jsonobj.Parse(call.Args), string(whole), ""
	isPlain := !slices.ContainsFunc(args, func(m jsonobj.Member) bool {
		return m.Name != "command" && m.Name != "workdir" && !slices.Contains(howItRuns, m.Name)
	})
	if call.Tool == "terminal" && isPlain {
		text, workdir = args.String("command"), args.String("workdir")
	}
	r := approvals.Request{
		Home: g.Home.Dir, Profile: g.Home.Profile, Job: call.job(), Session: call.Session, Tool: call.Tool, Command: redact(text),
		Folder: call.Cwd, Rule: j.Rule, IsCron: call.Cron, HermesFlags: call.HermesAsks || call.Tool == "execute_code",
	}
	if filepath.IsAbs(workdir) {
		r.Folder = workdir
	} else if workdir != "" {
		r.Folder = filepath.Join(call.Cwd, workdir)
	}
	for _, name := range j.Scripts {
		path := cronScriptPath(g.Home, name)
		r.Scripts = append(r.Scripts, approvals.Script{Path: path, SHA256: hashOfFile(path)})
	}
	// The reasons name what the call's links and variables led to.
	r.Fingerprint = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q",
		[]string{r.Home, r.Job, r.Tool, text, r.Folder}, r.Scripts, j.Reasons())))
	r.Folder, r.Reasons = redact(r.Folder), lists.Map(j.Reasons(), redact)
	return r
}

// hashOfFile is empty for what cannot be read, and so cannot be run.
func hashOfFile(path string) string {
	hash := sha256.New()
	if !fsutil.IsFile(path) || fsutil.CopyTo(hash, path) != nil {
		return ""
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// HermesRefuses reports whether Hermes's own check is going to stop an approved call, which herma cannot prevent.
func (s *Settings) HermesRefuses(r approvals.Request) bool {
	isListed := slices.Contains(s.Config.Get("command_allowlist").Strings(), r.Command)
	return r.HermesFlags && r.IsCron && !isListed && !s.approvalsOff() &&
		s.Config.Get("approvals.cron_mode").String() != "approve"
}
