package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/base/jsonobj"
	"herma/internal/compress"
	"herma/internal/hermes"
	"herma/internal/hermes/plugin"
	"herma/internal/record/ingest"
)

// ErrNoSuchEvent is the error for an event that the plugin does not send.
var ErrNoSuchEvent = errors.New("there is no event")

// started is the answer to the event "start".
type started struct {
	plugin.Engine
	Threshold float64 `json:"threshold"`
}

// Serve answers one event of the plugin in a home. The warning is for Hermes's log.
func Serve(home hermes.Home, importer *ingest.Importer, event string, body io.Reader) (reply any, warning string, err error) {
	var request struct {
		Request
		Arguments jsontext.Value `json:"arguments"`
	}
	if err := json.UnmarshalRead(body, &request, jsonobj.Loose); err != nil {
		return nil, "", err
	}
	chosen, _ := plugin.EngineOf(home) // with a broken config.yaml, none is chosen
	e := &Engine{Home: home, Importer: importer, Program: chosen.Program}
	ctx := context.Background()
	switch event {
	case "start":
		config, _ := home.Config()
		return started{chosen, Threshold(config)}, "", nil
	case "recall":
		found, err := e.Recall(ctx, request.Session, questionOf(jsonobj.Parse(request.Arguments)))
		if err != nil {
			return map[string]string{"error": err.Error()}, "", nil // the model is told, and carries on
		}
		return found, "", nil
	case "compress":
		answer := e.Compress(ctx, &request.Request)
		return answer, answer.Warning, nil
	case "turn":
		answer := e.Turn(ctx, &request.Request)
		return answer, answer.Warning, nil
	}
	return nil, "", fmt.Errorf("%w %q", ErrNoSuchEvent, event)
}

// questionOf reads the arguments of the recall tool. Models send the offset as a number or as a string.
func questionOf(arguments jsonobj.Object) compress.Question {
	offset, _ := strconv.Atoi(cmp.Or(arguments.String("offset"), string(arguments.Get("offset"))))
	return compress.Question{Ref: arguments.String("ref"), Query: arguments.String("query"), Offset: offset}
}
