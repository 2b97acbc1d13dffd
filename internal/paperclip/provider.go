package paperclip

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"herma/internal/hermes/conf"
)

const auto = "auto"

// Model is the model section of a config.yaml.
type Model struct {
	Model    string `json:"model"`
	Provider string `json:"provider"`
	BaseURL  string `json:"baseUrl"`
	APIMode  string `json:"apiMode"`
	Source   string `json:"source"`
}

// modelOf reads the section, which may also be just the model's name. Hermes falls back on the
// top-level keys that it once had.
func modelOf(config conf.Setting) Model {
	section := config.Get("model")
	value := func(name string) string { return strings.TrimSpace(section.Get(name).String()) }
	return Model{
		Model:    cmp.Or(value("default"), value("model"), strings.TrimSpace(section.String())),
		Provider: cmp.Or(value("provider"), config.Get("provider").String()),
		BaseURL:  cmp.Or(value("base_url"), value("api_base"), config.Get("base_url").String()),
		APIMode:  value("api_mode"),
		Source:   "config",
	}
}

// parseModel returns nil unless the text is valid and names a model.
func parseModel(text string) *Model {
	config, err := conf.ParseConfig(conf.Decode(text))
	if model := modelOf(config); err == nil && model.Model != "" {
		return &model
	}
	return nil
}

// Choice is what a provider is chosen from.
type Choice struct {
	Explicit string `json:"explicitProvider"`
	Model    string `json:"model"`
	// The rest is from config.yaml.
	ConfigProvider string `json:"detectedProvider"`
	ConfigModel    string `json:"detectedModel"`
	ConfigBaseURL  string `json:"detectedBaseUrl"`
}

// Route is a provider, and why it was chosen.
type Route struct {
	Provider string `json:"provider"`
	From     string `json:"resolvedFrom"`
}

func (c Choice) resolve() Route {
	configured := c.ConfigProvider != "" && !strings.EqualFold(c.ConfigProvider, auto)
	switch inferred := inferProvider(c.Model); {
	case c.Explicit != "":
		return Route{Provider: c.Explicit, From: "adapterConfig"}
	case configured && c.ConfigModel != "" && strings.EqualFold(c.ConfigModel, c.Model), c.Model != "" && c.isRouted():
		return Route{Provider: cmp.Or(c.ConfigProvider, auto), From: "hermesConfig"}
	case inferred != "":
		return Route{Provider: inferred, From: "modelInference"}
	}
	return Route{Provider: auto, From: auto}
}

// isRouted reports whether config.yaml says where this model goes, although it is not the default:
// to an endpoint of the user's own, to a reseller that names models as this one is named, or to
// another service of the model's own maker.
func (c Choice) isRouted() bool {
	provider := strings.ToLower(cmp.Or(c.ConfigProvider, auto))
	host, reseller := vendor(provider)
	address, err := url.Parse(c.ConfigBaseURL)
	ownEndpoint := c.ConfigBaseURL != "" && (err != nil || host == "" || !strings.HasSuffix("."+address.Hostname(), "."+host))
	isSibling := slices.Contains(siblings[provider], inferProvider(c.Model))
	isUsersOwn := host == "" && provider != auto
	isResold := reseller && strings.Contains(c.Model, "/") && routeIn(c.Model) == ""
	return ownEndpoint || isSibling || isUsersOwn || isResold
}

var (
	// siblings maps a provider to those that inference would choose for models which it serves too.
	siblings = map[string][]string{
		"copilot": {"openai-codex"}, "copilot-acp": {"openai-codex", "copilot"},
		"openai-codex": {"copilot"}, "minimax-cn": {"minimax"},
	}
	resellerDomains = map[string]string{
		"openrouter": "openrouter.ai", "nous": "nousresearch.com", "kilocode": "kilo.ai", "huggingface": "huggingface.co",
	}
	makerDomains = map[string]string{
		"anthropic": "anthropic.com", "openai-codex": "chatgpt.com", "copilot": "githubcopilot.com",
		"copilot-acp": "githubcopilot.com", "zai": "z.ai", "kimi-coding": "kimi.com", "minimax": "minimax.io",
		"minimax-cn": "minimaxi.com", "gemini": "googleapis.com", "deepseek": "deepseek.com", "xai": "x.ai",
	}
)

// vendor gives the domain of a provider that inference may leave for another. For any other
// provider, such as custom, bedrock or one that the user named, it is empty.
func vendor(provider string) (domain string, reseller bool) {
	return cmp.Or(resellerDomains[provider], makerDomains[provider]), resellerDomains[provider] != ""
}

// routeIn returns the reseller that a model's name begins with, if any.
func routeIn(model string) string {
	first, _, nested := strings.Cut(strings.ToLower(model), "/")
	if _, reseller := vendor(first); nested && reseller {
		return first
	}
	return ""
}

// inferProvider guesses from a model's name, or returns "".
func inferProvider(model string) string {
	if reseller := routeIn(strings.TrimSpace(model)); reseller != "" {
		return reseller
	}
	name := strings.ToLower(strings.TrimSpace(model[strings.LastIndexByte(model, '/')+1:]))
	for provider, prefixes := range map[string]string{
		"openai-codex": "gpt-4 o1- o3- o4-", "copilot": "gpt-5", "anthropic": "claude", "nous": "hermes-", "zai": "glm-",
		"kimi-coding": "moonshot kimi", "minimax": "minimax", auto: "gemini deepseek llama qwen mistral",
	} {
		for prefix := range strings.FieldsSeq(prefixes) {
			if strings.HasPrefix(name, prefix) {
				return provider
			}
		}
	}
	return ""
}
