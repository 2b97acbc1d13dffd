package guard

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/go-json-experiment/json"

	"herma/internal/base/jsonobj"
	"herma/internal/record/secrets"
)

// ErrNoSuchEvent is the error for an event that the plugin does not send.
var ErrNoSuchEvent = errors.New("there is no event")

// Events are those that Serve answers.
var Events = []string{"start", "loaded", "unloaded", "call", "answer"}

// request holds the fields of all events.
type request struct {
	Call
	ID         string   `json:"id"`
	Approved   bool     `json:"approved"`
	Unresolved []string `json:"unresolved"`
	Checked    bool     `json:"checked"`
}

// started is the answer to the event "start".
type started struct {
	Masks [][2]string `json:"masks"`
	// Files are those whose change calls for new masks.
	Files          []string `json:"files"`
	GatewayRefusal string   `json:"gatewayRefusal"`
}

// Serve answers one event of the plugin. If the answer is not nil it stands, and an error is only to be logged.
// gatewayRefusal says why the gateway must not start, or returns "".
func (g Guard) Serve(event string, body io.Reader, gatewayRefusal func() string) (answer any, err error) {
	var r request
	if err := json.UnmarshalRead(body, &r, jsonobj.Loose); err != nil {
		return nil, err
	}
	switch event {
	case "start":
		known, problems := secrets.Of(g.Home)
		start := started{Masks: known.Masks(), Files: g.SecretFiles(), GatewayRefusal: gatewayRefusal()}
		// The older plugin sends no "loaded". With a refusal it exits, which from Hermes 0.21.5 only unloads it.
		if r.PID == 0 && start.GatewayRefusal == "" {
			problems = append(problems, g.Loaded(os.Getppid(), Proof{OlderPlugin: true}))
		}
		return start, errors.Join(problems...)
	case "loaded":
		return struct{}{}, g.Loaded(r.PID, Proof{Unresolved: r.Unresolved, Checked: r.Checked})
	case "unloaded":
		return struct{}{}, g.Unloaded(r.PID)
	case "call":
		return g.Judge(r.Call)
	case "answer":
		return struct{}{}, g.Answer(r.ID, r.Approved)
	}
	return nil, fmt.Errorf("%w %q", ErrNoSuchEvent, event)
}
