package paperclip

import (
	"cmp"
	"maps"
	"math"
	"net"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"herma/internal/base/fsutil"
	"herma/internal/base/lazy"
	"herma/internal/base/lists"
	"herma/internal/hermes"
	"herma/internal/hermes/conf"
	"herma/internal/redact"
)

// variables is an environment. Windows ignores the case of a name, so there it is upper case.
type variables map[string]string

func variablesOf(environ []string) variables {
	v := variables{}
	for _, entry := range environ {
		if name, value, _ := strings.Cut(entry, "="); name != "" {
			v.set(name, value)
		}
	}
	return v
}

func (v variables) set(name, value string) {
	if runtime.GOOS == "windows" {
		name = strings.ToUpper(name)
	}
	v[name] = value
}

func (v variables) get(name string) string { return v[name] }

func (v variables) environ() []string {
	return lists.Map(slices.Sorted(maps.Keys(v)), func(name string) string { return name + "=" + v[name] })
}

// hermesKeys are the starts of the names of keys that are there for Hermes: those of model
// providers, and of the services behind its tools. Agents that get them from the server keep them.
const hermesKeys = `HERMES_ NOUS_ OPENROUTER_ OPENAI_ ANTHROPIC_ CLAUDE_CODE_OAUTH_ COPILOT_ GOOGLE_API_ GEMINI_ XAI_
	DEEPSEEK_ GLM_ ZAI_ Z_AI_ KIMI_ MOONSHOT_ MINIMAX_ MISTRAL_ GROQ_ TOGETHER_ FIREWORKS_ DASHSCOPE_
	HF_ KILOCODE_ NVIDIA_API_ OLLAMA_ LM_API_ OPENCODE_ AI_GATEWAY_ XIAOMI_ STEPFUN_ ARCEEAI_
	AZURE_FOUNDRY_ AWS_BEARER_TOKEN_BEDROCK FIRECRAWL_ EXA_ TAVILY_ PARALLEL_ BRAVE_ FAL_ BROWSERBASE_
	BROWSER_USE_ ELEVENLABS_ HONCHO_ HTTP_PROXY HTTPS_PROXY ALL_PROXY SSH_AUTH_SOCK`

func startsWithAny(name, starts string) bool {
	return slices.ContainsFunc(strings.Fields(starts),
		func(start string) bool { return strings.HasPrefix(strings.ToUpper(name), start) })
}

// inherit takes from the server's environment what Hermes may see. It names the secrets that it
// withheld although they may not be Paperclip's own. One that the home's settings refer to passes.
func inherit(server variables, home hermes.Home, provider string) (env variables, withheld []string) {
	var settings string
	for _, name := range []string{home.ConfigPath(), filepath.Join(home.Dir, ".env")} {
		settings += conf.Decode(fsutil.Head(name, math.MaxInt64)) + "\n"
	}
	referred := lists.Set(lists.Map(reference().FindAllStringSubmatch(settings, -1), func(m []string) string { return m[1] }))
	env = variables{}
	for name, value := range server {
		switch isPath := strings.ContainsAny(value, `/\`) && !strings.Contains(value, "://"); {
		case slices.Contains([]string{"PAPERCLIP_RUNTIME_API_URL", "PAPERCLIP_LISTEN_HOST", "PAPERCLIP_LISTEN_PORT"}, name):
		case startsWithAny(name, "PAPERCLIP_ BETTER_AUTH_ DATABASE_URL DATABASE_MIGRATION_URL PGPASS OTEL_EXPORTER_ SENTRY_"):
			continue
		case startsWithAny(name, hermesKeys), referred[name],
			strings.EqualFold(provider, "bedrock") && strings.HasPrefix(name, "AWS_"):
		case isPath && !redact.SecretName(name): // which can look as random as a key does
		case conf.HoldsSecret(name, value):
			withheld = append(withheld, name)
			continue
		}
		env[name] = value
	}
	slices.Sort(withheld)
	return env, withheld
}

// reference finds ${NAME}, and settings such as "key_env: NAME".
var reference = lazy.Regexp(`(?:\$\{(?:env:)?|_env"?: *["']?)(\w+)`)

// serverURL is where the agent reaches Paperclip.
func serverURL(server variables) string {
	host := strings.Trim(cmp.Or(server["PAPERCLIP_LISTEN_HOST"], "127.0.0.1"), "[]")
	if host == "0.0.0.0" || host == "::" {
		host = "localhost"
	}
	own := "http://" + net.JoinHostPort(host, cmp.Or(server["PAPERCLIP_LISTEN_PORT"], server["PORT"], "3100"))
	return cmp.Or(server["PAPERCLIP_API_URL"], server["PAPERCLIP_RUNTIME_API_URL"], own)
}

// runVariables are the run's own. They win over the agent's, and an empty one unsets it.
func (r *Request) runVariables() map[string]string {
	joined := func(items []any) string {
		texts := make([]string, len(items))
		for i, item := range items {
			texts[i], _ = scalar(item)
		}
		return strings.Join(texts, ",")
	}
	c, tools := r.Context, r.RuntimeTools
	v := map[string]string{
		"AGENT_ID":                             r.Agent.text("id"),
		"COMPANY_ID":                           r.Agent.text("companyId"),
		"RUN_ID":                               r.RunID,
		"API_KEY":                              r.AuthToken,
		"TASK_ID":                              r.taskID(),
		"WAKE_REASON":                          r.wakeReason(),
		"WAKE_COMMENT_ID":                      r.commentID(),
		"WAKE_PAYLOAD_JSON":                    "",
		"WORKSPACES_JSON":                      "",
		"APPROVAL_ID":                          c.text("approvalId"),
		"APPROVAL_STATUS":                      c.text("approvalStatus"),
		"LINKED_ISSUE_IDS":                     joined(c.list("issueIds")),
		"ISSUE_WORK_MODE":                      c.text("paperclipIssue.workMode", "paperclipWake.issue.workMode"),
		"RUNTIME_TOOLS_MCP_URL":                tools.text("mcpEndpoint"),
		"RUNTIME_TOOLS_TOKEN":                  tools.text("bearerToken"),
		"RUNTIME_TOOLS_EXPIRES_AT":             tools.text("expiresAt"),
		"RUNTIME_TOOLS_CONNECTIONS_SEARCH_URL": tools.text("rest.connectionsSearch"),
		"RUNTIME_TOOLS_CONNECTION_REQUEST_URL": tools.text("rest.connectionRequest"),
		"RUNTIME_TOOLS_AVAILABLE":              joined(tools.list("tools")),
		"RUNTIME_TOOLS_GUIDANCE":               tools.text("guidance"),
	}
	for name, key := range map[string]string{"CWD": "cwd", "SOURCE": "source", "STRATEGY": "strategy", "ID": "workspaceId",
		"REPO_URL": "repoUrl", "REPO_REF": "repoRef", "BRANCH": "branchName", "WORKTREE_PATH": "worktreePath"} {
		v["WORKSPACE_"+name] = c.text("paperclipWorkspace." + key)
	}
	if list := c.list("paperclipWorkspaces"); len(list) > 0 {
		v["WORKSPACES_JSON"] = encode(list)
	}
	if wake := c["paperclipWake"]; wake != nil {
		v["WAKE_PAYLOAD_JSON"] = encode(wake)
		if len(v["WAKE_PAYLOAD_JSON"]) > maxArgument() {
			v["WAKE_PAYLOAD_JSON"] = encode(Object{
				"reason": r.wakeReason(), "issue": Object{"id": r.taskID()}, "truncated": true, "fallbackFetchNeeded": true,
			})
		}
	}
	named := map[string]string{}
	for name, value := range v {
		if len(value) > maxArgument() || strings.ContainsRune(value, 0) {
			value = ""
		}
		named["PAPERCLIP_"+name] = value
	}
	if home := c.text("paperclipWorkspace.agentHome"); home != "" {
		named["AGENT_HOME"] = home
	}
	return named
}
