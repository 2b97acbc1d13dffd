// Package paperclip runs Hermes as an employee of Paperclip. The JavaScript package in
// integrations/paperclip_adapter relays Paperclip's calls to it.
//
// Every fact about a run comes from state.db. Hermes's terminal output is read only for the reason
// of a failure. A run owns the session whose first message starts with the run's id, or the one
// that it resumed, and their descendants; so agents can share a home. A fault in recording a run
// is reported, and costs the run nothing else.
//
// # The provider
//
// The first of these counts:
//
//  1. The key provider of adapterConfig.
//  2. The provider in config.yaml, if model.default is the model in any case, or if the file routes other models too:
//     by a base_url that is not the provider's own, by a provider such as custom, bedrock or one that you named, by a
//     reseller such as OpenRouter when the model is written vendor/name, or by a sibling of the provider of step 3, as
//     openai-codex is of copilot.
//  3. The model's name: a leading openrouter/, huggingface/, nous/ or kilocode/; else, after the last /, claude
//     (anthropic), gpt-5 (copilot), gpt-4, o1-, o3-, o4- (openai-codex), hermes- (nous), glm- (zai), kimi, moonshot
//     (kimi-coding) or minimax.
//  4. auto, which leaves it to Hermes.
//
// # The prompt
//
// In order: a line with the ids of the run, the agent and the issue; the instructions; Paperclip's brief; the template;
// and why the agent was woken. The default template covers a task, a comment, a conversation and an idle heartbeat, and
// is also used for a recovery wake.
//
// In a template, an unknown name gives nothing, and a tag without its partner stays as text. A value is never read
// for tags. A prompt over 120,000 bytes (14,000 on Windows) goes into a private file; a Hermes without --query-file
// gets its start and end, and is told to read the file.
//
// # Approvals and secrets
//
// The mode yolo passes --yolo, and the environment test warns unless the guard is installed. In the mode deny, Hermes
// refuses a command that needs approval. From 0.19 it first waits approvals.timeout seconds, and lets a model approve
// unless approvals.mode is manual. No run starts in that mode where the home switches approvals off.
//
// Hermes gets the run's token, the agent's env, and the server's environment without Paperclip's own variables and
// without anything that looks like a secret. Keys of Hermes's providers and tools pass, and so do variables that
// config.yaml refers to. The environment test lists what is withheld. Hermes still runs as Paperclip's user, and can
// read that user's files.
//
// # Limits
//
// Hermes 0.13 saves no message of a turn that is stopped, so a first run that times out is neither booked nor resumed.
// On macOS, a process that leaves its parent within a quarter of a second is not ended with the run.
//
// # Faults of the earlier adapters
//
// Each has a test, under its number. The input is followed by what herma makes of it.
//
//   - 1, 2. An answer that mentions $499; any run: The cost and tokens of state.db.
//   - 3, 7, 8. A second wake; a deleted session: Resumed; one fresh start; the whole id is shown.
//   - 4, 5. Any answer, with indented code too: Byte for byte.
//   - 6. Tool calls: One card each, with arguments, output and an error flag.
//   - 9, 10, 11. No model; "provider: custom"; openrouter/…: Hermes's default; the configured route.
//   - 12. maxIterations: Obeyed and reported.
//   - 13. A 150 KB description: The run works.
//   - 14, 15. {{taskTitle}}; nested sections: Filled in.
//   - 16, 17. env; the server's signing secret: Plain values and the run's token; withheld.
//   - 18. No cwd: The workspace.
//   - 19, 20. A timeout; a background command: Booked and resumable; ended and reported.
//   - 21. The model answers 401: The provider's reason.
//   - 22. Skills for a profile: Linked there.
//   - 23, 24. Any valid model: in config.yaml: Read as YAML.
//   - 25, 26, 27. --reasoning-effort; approvals; install by the API: Translated; a setting; installs.
package paperclip
