package eventlog

// A Joiner pairs the calls of a log with their results. T is whatever the reader keeps of a call.
// Its zero value is ready.
//
// Other writers may repeat an id. Among calls that were made together, the first one gets the first result. A call of
// an earlier reply that was never answered gives way to a later call with its id.
type Joiner[T any] struct {
	waiting map[string]waitingCalls[T]
	// batch numbers the runs of calls that no other event interrupts.
	batch int
}

type waitingCalls[T any] struct {
	batch int
	calls []T
}

// Call notes a call that waits for its result.
func (j *Joiner[T]) Call(id string, call T) {
	if j.waiting == nil {
		j.waiting = map[string]waitingCalls[T]{}
	}
	same := j.waiting[id]
	if same.batch != j.batch {
		same.calls = nil
	}
	j.waiting[id] = waitingCalls[T]{batch: j.batch, calls: append(same.calls, call)}
}

// Answer takes each event that is not a call. For a result it returns the call, if the log has it.
func (j *Joiner[T]) Answer(payload Payload) (call T, found bool) {
	j.batch++
	result, isResult := payload.(*Result)
	if !isResult {
		return call, false
	}
	same, found := j.waiting[result.ToolUseID]
	if !found {
		return call, false
	}
	delete(j.waiting, result.ToolUseID)
	if len(same.calls) > 1 {
		j.waiting[result.ToolUseID] = waitingCalls[T]{batch: same.batch, calls: same.calls[1:]}
	}
	return same.calls[0], true
}

// Unanswered returns the calls that still wait, in no order.
func (j *Joiner[T]) Unanswered() (calls []T) {
	for _, same := range j.waiting {
		calls = append(calls, same.calls...)
	}
	return calls
}
