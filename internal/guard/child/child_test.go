package child

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"herma/internal/hermes"
)

func testHandlers() map[string]Handler {
	released := make(chan struct{}, 1)
	return map[string]Handler{
		"wait":    JSON(func(hermes.Home, struct{}) (string, error) { <-released; return "waited", nil }),
		"release": JSON(func(hermes.Home, struct{}) (string, error) { released <- struct{}{}; return "released", nil }),
		"warn":    JSON(func(home hermes.Home, text string) (string, error) { return home.Profile, errors.New(text) }),
		"panic":   func(context.Context, hermes.Home, []byte) (any, error) { panic("oops") },
	}
}

func TestNoRequestHoldsUpOrHarmsAnother(t *testing.T) {
	in := strings.NewReader(`{"n":1,"event":"wait"}	{}
{"n":2,"event":"panic"}	{}
{"n":3,"event":"warn","home":"/h/profiles/work"}	"a\nb"
{"n":4,"event":"warn"}	{not JSON
{"n":5,"event":"other"}	{}
{"n":6,"event":"release"}	{}
{"n":7,"event":"cut off by a Hermes that was kil`)
	var out bytes.Buffer
	err := Serve(in, &out, testHandlers())
	got := slices.Sorted(strings.Lines(out.String()))
	want := []string{
		`{"n":1,"answer":"waited"}`, `{"n":2,"answer":null,"error":"herma failed`, `{"n":3,"answer":"work","error":"a\nb"}`,
		`{"n":4,"answer":null,"error":`, `{"n":5,"answer":null,"error":"there is no event`, `{"n":6,"answer":"released"}`,
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) || err != nil {
		t.Error(got, err)
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(`{"n":3,"event":"warn","home":"/h"}	"text"`))
	handlers := map[string]Handler{"warn": JSON(func(_ hermes.Home, text string) (string, error) { return text, io.EOF })}
	f.Fuzz(func(t *testing.T, line []byte) {
		if answer := respond(t.Context(), line, handlers); !jsontext.Value(answer).IsValid() || bytes.ContainsRune(answer, '\n') {
			t.Errorf("%q", answer)
		}
	})
}
