package paperclip

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestTemplate(t *testing.T) {
	values := Object{
		"taskId":    "t",
		"commentId": "c",
		"noTask":    false,
		"body":      "{{taskId}} {{#x}} $1",
		"o":         map[string]any{"n": 2.0, "list": []any{1.0}},
	}
	for text, want := range map[string]string{
		"{{#commentId}}{{#taskId}}x{{/taskId}}{{/commentId}}":        "x", // 15
		"a{{#noTask}}b{{#taskId}}c{{/taskId}}d{{/noTask}}e":          "ae",
		"{{#taskId}}a{{#taskId}}b{{/taskId}}c{{/taskId}}":            "abc",
		"{{ body }}|{{unknown}}|{{o.n}}|{{o}}|{{o.n.deeper}}":        `{{taskId}} {{#x}} $1||2|{"list":[1],"n":2}|`,
		"{{/taskId}} {{#noTask}} {{#taskId}}{{#x}}y{{/taskId}} {{}}": "{{/taskId}} {{#noTask}} {{#x}}y {{}}",
	} {
		if got := parseTemplate(text).fill(values); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("a{{#x}}{{#y}}{{v}}{{/x}}{{/y}}", "{{x}}")
	f.Fuzz(func(t *testing.T, text, value string) {
		if got := parseTemplate(text).fill(nil); !strings.Contains(text, "{{") && got != text || len(got) > len(text) {
			t.Errorf("got %q", got)
		}
		if got := parseTemplate(
			"{{v}}{{#v}}" + strings.ReplaceAll(text, "v", "") + "{{/v}}",
		).fill(Object{"v": value}); !strings.HasPrefix(
			got,
			value,
		) {
			t.Errorf("the value became %q", got)
		}
	})
}

const (
	assigned  = `"runId": "r", "agent": {"id": "a", "name": "Ada", "companyId": "co"}, "context": {"taskId": "i", "projectId": "p", "paperclipIssue": {"title": "The title", "description": "--the {{agentName}} body"}`
	commented = `, "commentId": "c", "wakeReason": "issue_commented", "paperclipWake": {"comments": [{"body": "a ` + "```" + ` b", "authorType": "user"}], "empty": [], "novel": {"x": 1}}`
)

func TestPrompt(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprintf(w, `{"name": "%s %s"}`, r.URL.Path, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	u := newUser(t, "", "PAPERCLIP_API_URL="+server.URL)
	u.write("AGENTS.md", "\ufeffBe {{brief}}.\r\n")
	for _, c := range []struct {
		request    string
		briefed    bool
		has, lacks []string
	}{
		{assigned + `}, "config": {"promptTemplate": "<{{taskTitle}} {{taskBody}}{{#noTask}}idle{{/noTask}}>"}`, false, // 14
			[]string{"Paperclip run r, agent a, issue i.\n", "<The title --the {{agentName}} body>"}, []string{"Your job"}},
		{assigned + `}, "authToken": "k", "config": {"promptTemplate": "{{companyName}}|{{projectName}}|{{paperclipApiUrl}}", "paperclipApiUrl": "http://x/"}`, false,
			[]string{"/api/companies/co Bearer k|/api/projects/p Bearer k|http://x/api"}, nil},
		{assigned + `}, "config": {"instructionsFilePath": "` + u.home + `/AGENTS.md"}`, false,
			[]string{".\n\nBe {{brief}}.\n", "--the {{agentName}} body", "Work on the issue", server.URL + "/api/issues/i"}, []string{"A comment", "No issue"}},
		{assigned + commented + "}", true,
			[]string{"A comment on your issue", "````\na ``` b\n````", `{"novel":{"x":1}}`}, []string{"--the", "Work on the issue", "empty"}},
		{assigned + commented + `, "paperclipTaskMarkdown": "FULL", "paperclipTaskMarkdownCompact": "SHORT"}`, false, []string{"FULL"}, []string{"SHORT"}},
		{`"agent": {"id": "a"}, "context": {"paperclipWake": {"connectorSkillInstructions": ""}}`, false, []string{"No issue woke you", "assigneeAgentId=a"}, []string{"woken", "status`"}},
	} {
		prompt := u.job("{"+c.request+"}").prompt(t.Context(), c.briefed)
		for i, part := range append(c.has, c.lacks...) {
			if strings.Contains(prompt, part) != (i < len(c.has)) {
				t.Errorf("%q should be there: %t\n%s", part, i < len(c.has), prompt)
			}
		}
	}
}

func TestALineIsOneLineWithinTheLimit(t *testing.T) {
	long := strings.Repeat("\n\té", 100_000)
	got := fieldsLine("tool_call", "id", "write_file", "content", "text", long, "other", "text", long, "path", "text", "a.txt")
	if len([]rune(got)) > 65_000 || strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "\tpath\ttext\ta.txt\n") {
		t.Errorf("%d bytes, ending %q", len(got), got[len(got)-100:])
	}
}
