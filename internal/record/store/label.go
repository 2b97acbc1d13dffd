package store

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"herma/internal/base/statefile"
	"herma/internal/record/eventlog"
)

// LocalHost is the host of every session that was not pulled.
const LocalHost = "local"

// Remote says where a pulled log came from. It is the sender's word, outside the chain.
type Remote struct {
	Host    string `json:"host"`
	Profile string `json:"profile"`
	// FirstName is the name under which a machine that has been renamed first pushed.
	FirstName string `json:"firstName,omitempty"`
}

// Machine is the lasting identity of the sender.
func (r Remote) Machine() string { return cmp.Or(r.FirstName, r.Host) }

// ValidHost reports whether a machine may go by the name.
func ValidHost(name string) bool {
	return ValidID(name) && len(name) <= 100 && !strings.EqualFold(name, LocalHost)
}

// MaxLabel is the size of the largest encoded Label.
const MaxLabel = 1 << 20

// Label is what travels beside a log to another machine.
type Label struct {
	Version int `json:"version"`
	// Meta is the text of meta.json, signatures included.
	Meta    string           `json:"meta"`
	Profile string           `json:"profile"`
	Money   map[string]Money `json:"money"`
	// Host is the present name of a machine that has been renamed.
	Host string `json:"host,omitempty"`
	// Earlier marks a version that a push kept beside the current one, because it has other events.
	Earlier bool `json:"earlier,omitzero"`
}

// Relabel gives a log from outside the store the label that came with it.
func (l *Log) Relabel(label Label) {
	l.label = &label
	l.rawMeta = []byte(label.Meta)
	l.Meta, l.MetaErr = label.Check()
}

// SetMoney gives Label other costs than the stored ones.
func (l *Log) SetMoney(money map[string]Money) { l.sent.Money = money }

// SetHost gives Label the present name of a machine that has been renamed.
func (l *Log) SetHost(host string) { l.sent.Host = host }

// Label describes the log for another machine.
func (l *Log) Label() (Label, error) {
	if l.label != nil {
		return *l.label, nil
	}
	session, err := l.Session()
	if err != nil {
		return Label{}, err
	}
	label := Label{Version: formatVersion, Meta: string(l.rawMeta), Money: session.Money, Host: l.sent.Host}
	if l.sent.Money != nil {
		label.Money = l.sent.Money
	}
	if session.Origin != nil {
		label.Profile = session.Origin.Profile
	}
	return label, nil
}

// Stamp changes whenever the label does, and so whenever the log does: Meta holds its head.
func (l Label) Stamp() string {
	data, _ := statefile.Encode(l) // strings and finite numbers always encode
	return string(eventlog.Sum(data)[:32])
}

// Check refuses a label that would spoil a list or a total, and returns its meta.json.
func (l Label) Check() (*eventlog.Meta, error) {
	if l.Version > formatVersion {
		return nil, statefile.ErrNewer
	}
	if len(l.Profile) > 200 || len(l.Meta) > MaxLabel {
		return nil, errors.New("its profile or its meta.json is too long")
	}
	if l.Host != "" && !ValidHost(l.Host) {
		return nil, errors.New("it names an impossible host")
	}
	for _, money := range l.Money {
		if money.USD < 0 || money.USD > 1e9 || money.Tokens < 0 || money.Tokens > 1<<53 {
			return nil, errors.New("it names an impossible cost")
		}
	}
	meta, err := eventlog.ParseMeta([]byte(l.Meta))
	if err != nil {
		return nil, fmt.Errorf("its meta.json cannot be read: %w", err)
	}
	return meta, nil
}

// Body is the end of the events before the closing costs and end. They stay when a session grows.
func (l *Log) Body() (body eventlog.Position) {
	last := false // the line before was of the body
	for line, err := range eventlog.Lines(l.Reader()) {
		if err != nil {
			break
		}
		if last {
			body.Bytes = line.Offset
		}
		e, err := eventlog.Parse(line.Bytes)
		last = err == nil && !e.Type.IsClosing()
		if last {
			body = eventlog.Position{Events: e.Seq + 1, Bytes: l.Info.Size(), Head: e.Hash}
		}
	}
	return body
}

// BeginsWith reports whether the log has the same events as another one has up to a position.
func (l *Log) BeginsWith(other eventlog.Position) bool { return l.HashAt(other.Events-1) == other.Head }

// HashAt is the hash of an event, or empty if the log has none with that number.
func (l *Log) HashAt(seq int) eventlog.Hash {
	for e, err := range eventlog.Events(l.Reader()) {
		if err == nil && e.Seq == seq {
			return e.Hash
		}
	}
	return ""
}
