package paperclip

import (
	"cmp"
	"context"
	"fmt"

	"herma/internal/base/fsutil"
	"herma/internal/hermes"
)

// Call is a question of the JavaScript package, other than a run.
type Call struct {
	Request
	Choice Choice `json:"choice"`
	// Text is a path, a model's name or the text of a config.yaml, as the method demands.
	Text string `json:"text"`
	// Skills are those to sync, or those on offer.
	Skills []any `json:"skills"`
}

// Answer answers a call. The methods have the names of the package's exports.
func (a *Adapter) Answer(ctx context.Context, method string, call *Call) (any, error) {
	switch method {
	case "testEnvironment":
		return a.test(ctx, &call.Request), nil
	case "detectModel":
		home, _ := hermes.Find(hermes.Selection{}, variablesOf(a.Environ).get)
		return parseModel(fsutil.ReadOrEmpty(cmp.Or(call.Text, home.ConfigPath()))), nil
	case "parseModelFromConfig":
		return parseModel(call.Text), nil
	case "resolveProvider":
		return call.Choice.resolve(), nil
	case "inferProviderFromModel":
		return inferProvider(call.Text), nil
	case "resolveDesiredSkillNames":
		return desiredKeys(call.Config.list("paperclipSkillSync.desiredSkills"), offeredIn(call.Skills)), nil
	case "listSkills", "syncSkills":
		s, err := a.setUp(call.Config)
		if err != nil {
			return nil, err
		}
		f := a.skills(&call.Request, s)
		if method == "listSkills" {
			return f.list(nil), nil
		}
		f.desired = desiredKeys(call.Skills, f.offered)
		return f.list(f.link(true)), nil
	}
	return nil, fmt.Errorf("this herma does not know the call %q: upgrade it, or write the package again", method)
}
