package relay

import (
	"fmt"
	"net/http"
	"time"

	"herma/internal/record/eventlog"
)

// answersHeader is a sharer's promise, as it opens its inbox, to answer each beat and message at /alive. An open
// connection says nothing of a process that hangs. agit's sharer makes no such promise.
const answersHeader = "Herma-Answers"

// Request asks for a share.
type Request struct {
	TTLMs float64 `json:"ttlMs,omitzero"`
	// Host marks a share that a machine pushed. It is listed, and can be reopened.
	Host string `json:"host,omitempty"`
}

// Grant is a new share.
type Grant struct {
	ShareID     string `json:"shareId"`
	WriterToken string `json:"writerToken"`
	TTLMs       int64  `json:"ttlMs"`
	Path        string `json:"path"`
}

// Head is where a share's chain ends.
type Head struct {
	Events   int            `json:"events"`
	LastHash *eventlog.Hash `json:"lastHash"`
	Ended    bool           `json:"ended"`
}

// Ending closes a share. Next is the share in which the conversation goes on, if there is one.
type Ending struct {
	Next string `json:"next,omitempty"`
}

// Info is how a share stands.
type Info struct {
	Live      bool      `json:"live"`
	Viewers   int       `json:"viewers"`
	Events    int       `json:"events"`
	ExpiresAt time.Time `json:"expiresAt"`
	Next      string    `json:"next,omitempty"`
	// Away says that no sharer is listening. FromSharer says that the link works only while the sharer runs.
	Away       bool `json:"away,omitzero"`
	FromSharer bool `json:"fromSharer,omitzero"`
}

// Message is what a viewer wrote. Nothing in it can be trusted.
type Message struct {
	Name string `json:"name"`
	Text string `json:"text"`
	TS   string `json:"ts"`
}

// Pushed is a share that a machine pushed. Stamp is that of its label.
type Pushed struct {
	ShareID string `json:"shareId"`
	Host    string `json:"host"`
	Session string `json:"session"`
	Stamp   string `json:"stamp"`
}

// Refusal is a relay's "no".
type Refusal struct {
	Status int    `json:"-"`
	Reason string `json:"error"`
}

func (r *Refusal) Error() string { return r.Reason }

func refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

var (
	errNoShare   = &Refusal{http.StatusNotFound, "there is no such share: it may have expired or been revoked"}
	errNotWriter = &Refusal{http.StatusUnauthorized, "the writer's token is missing or wrong"}
	errEnded     = &Refusal{http.StatusConflict, "the share has ended"}
)
