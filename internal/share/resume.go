package share

import (
	"errors"
	"fmt"
	"slices"
)

// Resumable finds the one share to resume: the one that the name means, or without a name the only one there is.
func (ts Tickets) Resumable(name string) (*Ticket, error) {
	found, err := ts.List()
	if err == nil && name != "" {
		found, err = Named(found, name)
	}
	if err != nil {
		return nil, err
	}
	// If a share was cut off after its continuation was made, resuming it leads on to that continuation.
	reachedLater := map[string]bool{}
	for _, t := range found {
		reachedLater[t.Next] = reachedLater[t.Next] || t.Live
	}
	found = slices.DeleteFunc(found, func(t *Ticket) bool { return !t.canResume() || reachedLater[t.ID] })
	if len(found) == 0 {
		return nil, errors.New("there is no share to resume: 'herma share --list' lists those that have not expired")
	}
	if len(found) > 1 {
		return nil, fmt.Errorf("%d shares can be resumed: name one of those in 'herma share --list'", len(found))
	}
	release, err := ts.Hold(found[0]) // fails if another herma is still at it
	if err == nil {
		release()
	}
	return found[0], err
}

// canResume is true of a live share, and of a finished one that this machine serves. A pushed session is neither.
func (t *Ticket) canResume() bool {
	isPushed := t.Host != ""
	isServedHere := t.Own != nil && t.Next == ""
	return !isPushed && (t.Live || isServedHere)
}
