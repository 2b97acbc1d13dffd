package paperclip

import "testing"

func TestResolveProvider(t *testing.T) {
	for choice, want := range map[Choice]Route{
		{"bedrock", "claude-x", "zai", "claude-x", ""}:                              {"bedrock", "adapterConfig"},
		{"", "GLM-5", "openrouter", "glm-5", ""}:                                    {"openrouter", "hermesConfig"},
		{"", "claude-x", "copilot", "gpt-5", "https://api.githubcopilot.com"}:       {"anthropic", "modelInference"},
		{"", "claude-x", "openrouter", "other", ""}:                                 {"anthropic", "modelInference"},
		{"", "claude-x", "auto", "claude-x", ""}:                                    {"anthropic", "modelInference"},
		{"", "glm-5", "custom", "other", "http://127.0.0.1:1/v1"}:                   {"custom", "hermesConfig"}, // 10
		{"", "claude-sonnet-4", "my-gateway", "other", ""}:                          {"my-gateway", "hermesConfig"},
		{"", "glm-5", "", "other", "http://127.0.0.1:1/v1"}:                         {"auto", "hermesConfig"},
		{"", "glm-5", "anthropic", "other", "https://proxy.example/anthropic.com"}:  {"anthropic", "hermesConfig"},
		{"", "anthropic/claude-x", "openrouter", "other", "https://openrouter.ai/"}: {"openrouter", "hermesConfig"}, // 11
		{"", "openrouter/anthropic/claude-x", "custom", "other", ""}:                {"custom", "hermesConfig"},
		{"", "openrouter/anthropic/claude-x", "", "", ""}:                           {"openrouter", "modelInference"},
		{"", "HuggingFace/foo", "openrouter", "other", ""}:                          {"huggingface", "modelInference"},
		{"", "openai/o3-mini", "", "", ""}:                                          {"openai-codex", "modelInference"},
		{"", "gpt-5.4", "openai-codex", "gpt-5", ""}:                                {"openai-codex", "hermesConfig"},
		{"", "MiniMax-M2.5", "minimax-cn", "other", ""}:                             {"minimax-cn", "hermesConfig"},
		{"", "qwen3", "", "", ""}:                                                   {"auto", "modelInference"},
		{"", "unheard-of", "zai", "glm-5", ""}:                                      {"auto", "auto"},
		{"", "", "custom", "other", ""}:                                             {"auto", "auto"}, // 9
	} {
		if got := choice.resolve(); got != want {
			t.Errorf("%q: got %q, want %q", choice, got, want)
		}
	}
}

func TestParseModel(t *testing.T) {
	for text, want := range map[string]Model{
		"model: gpt-5": {Model: "gpt-5"}, // 23
		"model: a\nprovider: custom\nbase_url: u": {Model: "a", Provider: "custom", BaseURL: "u"},
		"model: {default: a}":                     {Model: "a"},
		"model: # note\n  default: a\n":           {Model: "a"},
		"model:\n  provider: zai\n  default: \"a#b\"\n  fallback:\n    provider: nous\n":            {Model: "a#b", Provider: "zai"}, // 24
		"\ufeffmodel:\r\n\r\n  default: a # note\r\n  base_url: 'http://h/#x'\r\n  api_mode: m\r\n": {Model: "a", BaseURL: "http://h/#x", APIMode: "m"},
		"x: &x {default: a}\nmodel: {default: b}\nmodel: *x\n":                                      {Model: "a"},
		"other:\n  model:\n    default: a\n":                                                        {}, "model: [": {}, "model:\n  provider: zai": {}, "": {},
	} {
		want.Source = "config"
		if got := parseModel(text); (got == nil) != (want.Model == "") || got != nil && *got != want {
			t.Errorf("%q: got %+v", text, got)
		}
	}
}
