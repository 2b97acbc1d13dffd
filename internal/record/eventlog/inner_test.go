package eventlog

import "testing"

func TestTheToolInsideAToolCall(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		`{"calls":[{"name":"cronjob_manage","arguments":{"action":"list"}}]}`: `cronjob_manage {"action":"list"}`,
		`{"calls":"[{\"name\":\"todo_list\"}]"}`:                              `todo_list {}`,
		`{"calls":{"name":"browser_exec","arguments":"{\"code\":\"x\"}"}}`:    `browser_exec {"code":"x"}`,
		`{"name":"process_manage","arguments":""}`:                            `process_manage {}`,
		`{"calls":[{"name":"a"},{"name":"b"}]}`:                               `a, b {"calls":[{"name":"a"},{"name":"b"}]}`,
		`{"calls":[{"name":"a","arguments":"broken {"}]}`:                     `tool_call {"calls":[{"name":"a","arguments":"broken {"}]}`,
		`{"calls":[]}`: `tool_call {"calls":[]}`,
	} {
		call := (&Call{Name: "tool_call", Input: []byte(input)}).Unwrapped()
		if got := call.Name + " " + string(call.Input); got != want {
			t.Errorf("%s: got %s", input, got)
		}
	}
}
