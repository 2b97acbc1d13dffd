package paperclip

import (
	"cmp"
	"fmt"
)

const defaultTimeoutSec, defaultGraceSec = 1800, 10

// field describes a key of adapterConfig, in the shape of Paperclip's config schema.
type field struct {
	Key     string   `json:"key"`
	Label   string   `json:"label"`
	Type    string   `json:"type"`
	Default any      `json:"default,omitzero"`
	Options []Object `json:"options,omitempty"`
	Hint    string   `json:"hint"`
}

// fields lists the keys. Those without a Type are left out of the form: Paperclip has its own
// control for them, or they are another name for a key.
func fields() []field {
	return []field{
		{Key: "model", Hint: "The model. Without one, Hermes uses its own default."},
		{
			Key: "provider", Label: "Provider", Type: "text",
			Hint: "Any provider that Hermes knows. Without one it follows from config.yaml or the model's name.",
		},
		{
			Key: "approvals", Label: "Approvals", Type: "select", Default: "yolo",
			Options: []Object{{"value": "yolo", "label": "Skip them (yolo)"}, {"value": "deny", "label": "Deny what needs one"}},
			Hint:    "yolo runs risky commands unasked; deny refuses them.",
		},
		{
			Key: "timeoutSec", Label: "Timeout, in seconds", Type: "number", Default: defaultTimeoutSec,
			Hint: "A run that takes longer is stopped, and the next one resumes it.",
		},
		{
			Key: "graceSec", Label: "Grace, in seconds", Type: "number", Default: defaultGraceSec,
			Hint: "How long a stopped Hermes has before it is killed.",
		},
		{
			Key: "maxIterations", Label: "Most steps in a run", Type: "number",
			Hint: "Hermes's --max-turns.",
		},
		{Key: "maxTurnsPerRun", Hint: "The same. If both are set, the lower counts."},
		{
			Key: "toolsets", Label: "Toolsets", Type: "text",
			Hint: "Names with commas between them, such as terminal,file.",
		},
		{Key: "enabledToolsets", Hint: "The same as a list. toolsets wins."},
		{
			Key: "persistSession", Label: "Resume the session", Type: "toggle", Default: true,
			Hint: "Go on with the same conversation at the next heartbeat.",
		},
		{
			Key: "worktreeMode", Label: "Own git worktree", Type: "toggle", Default: false,
			Hint: "Hermes's --worktree. The workspace must be a git repository, and what is not committed is " +
				"gone when the run ends.",
		},
		{
			Key: "checkpoints", Label: "Checkpoints", Type: "toggle", Default: false,
			Hint: "Hermes's --checkpoints.",
		},
		{
			Key: "quiet", Label: "Quiet", Type: "toggle", Default: true,
			Hint: "Switched off, what Hermes prints is added to the transcript.",
		},
		{
			Key: "verbose", Label: "Verbose", Type: "toggle", Default: false,
			Hint: "Hermes's --verbose, with what it prints added to the transcript.",
		},
		{
			Key: "paperclipApiUrl", Label: "API address in prompts", Type: "text",
			Hint: "The value of {{paperclipApiUrl}}.",
		},
		{Key: "promptTemplate", Hint: "Replaces the default prompt."},
		{Key: "instructionsFilePath", Hint: "A file whose text leads the prompt. Paperclip sets it."},
		{Key: "hermesCommand", Hint: "The program; by default hermes, on the PATH."},
		{Key: "command", Hint: "The same. hermesCommand wins."},
		{Key: "cwd", Hint: "The working directory, unless the issue has a workspace."},
		{Key: "workspaceDir", Hint: "The same. cwd wins."},
		{Key: "effort", Hint: "The reasoning effort, where Hermes has --reasoning."},
		{Key: "extraArgs", Hint: "A list of further arguments of hermes chat."},
		{Key: "env", Hint: "Variables for Hermes. HERMES_HOME chooses the home or the profile."},
	}
}

// description is what the JavaScript package must know without asking herma.
func description() Object {
	doc := "# Hermes Agent, run by herma\n\nRuns `hermes chat` on this machine, and reads the answer, the tokens " +
		"and the cost from Hermes's own database.\n\n" +
		"| Key | Default | Meaning |\n|---|---|---|\n"
	var form []field
	for _, f := range fields() {
		doc += fmt.Sprintf("| %s | %v | %s |\n", f.Key, cmp.Or[any](f.Default, ""), f.Hint)
		if f.Type != "" {
			form = append(form, f)
		}
	}
	doc += "\nA promptTemplate can hold {{agentId}}, {{agentName}}, {{companyId}}, {{companyName}}, {{runId}}, " +
		"{{taskId}}, {{taskTitle}}, {{taskBody}}, {{projectName}}, {{paperclipApiUrl}}, {{commentId}} and {{wakeReason}}, " +
		"and sections such as {{#taskId}}…{{/taskId}}, {{#noTask}}…{{/noTask}} and {{#commentId}}…{{/commentId}}.\n"
	return Object{"type": AdapterType, "label": "Hermes Agent", "fields": form, "doc": doc}
}
