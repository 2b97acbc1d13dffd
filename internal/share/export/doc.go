// Package export writes a session for others: as Markdown, as one HTML page, as OpenTelemetry spans
// and as a trajectory in Harbor's format.
//
// It takes only a log that verifies. Session text stays text in every format, and the same log
// gives the same bytes.
//
// The session is held in memory. Markdown cuts thinking, arguments and results at 4,000 characters. jsonl is refused
// where today's rules would redact something, because the hashes would change.
//
// # Spans
//
// The spans follow the GenAI semantic conventions 1.41. Ids come from event hashes, so they are the same at each
// export.
//
//   - invoke_agent is the session, with its tokens (input includes cached), herma.models, herma.cost_usd,
//     herma.head_hash, herma.signers, herma.source, herma.parent and herma.title.
//   - chat is a reply, with the user's messages since the last one, herma.seq and herma.undone.
//   - execute_tool is a call, with its arguments, result, error status, herma.edits, herma.seq and herma.undone.
//
// Hermes saves neither tokens nor a model for each reply. So chat spans have no usage, and name a model only if the
// session used one. gen_ai.provider.name is unknown. Times are those at which Hermes saved its rows, and can be far
// from a call's true duration. --no-content leaves out messages, arguments, results, edits and the title.
//
// --endpoint posts OTLP/HTTP JSON, to /v1/traces if the URL has no path, with the headers in
// $OTEL_EXPORTER_OTLP_TRACES_HEADERS or $OTEL_EXPORTER_OTLP_HEADERS. A request has at most 512 spans and, unless one
// span is larger, about 1 MB of content. herma tries a busy collector four times and follows no redirect. A back end
// that takes only protobuf needs a collector in front.
//
// # Trajectories
//
// A step is a user's message, a summary by compression (system), or one reply with its calls and results. extra holds
// seq and undone on a step, isError and edits on a result, and the head hash and signatures on the whole.
// total_cost_usd is there only if every token has a price. A session without messages is refused.
//
// # How the formats were checked
//
// 46 sessions were exported: those of the test databases from Hermes 0.9 to 0.20, a killed one, and agit's sample.
//
// The Trajectory model of Harbor 0.26.0 accepted their trajectories. The strict protobuf JSON parser with
// opentelemetry-proto 1.46.2 accepted their 668 spans, after turning ids from hex to base64, and 446 values fit the
// conventions' attribute names and message schemas.
package export
