// Package debugbundle makes debug bundles that are safe to post, and reads them back.
//
// A bundle is a gzipped tar: manifest.json, then the members that it lists. Making one only reads
// the home, runs none of Hermes's code, and goes on where a source is damaged, saying so.
//
// Invariants:
//   - Outside full/, text from the home is kept only where it is known to be safe. Nothing depends
//     on recognising a prompt, a name or a chat id.
//   - Every member passes the redactor once more before the bundle is put together.
//
// # Members
//
//   - system.json: OS, herma, Hermes, Python and SQLite versions, the install method, the extras whose packages are all
//     there, and the names of the variables in .env.
//   - pip-freeze.txt: name==version for each package in Hermes's environment.
//   - config.yaml: The settings, without comments.
//   - session-metadata.json: Ids, sources, models, times and counts of messages and tool calls, for the last 1,000
//     sessions.
//   - gateway-state.json: Whether the gateway really runs, its pid, and each platform's state, error and last message
//     time.
//   - logs/agent.log, errors.log, gateway.log: Line for line, what is known to be safe.
//   - audit.json: The findings of "herma audit", for this profile, without the names of your files, folders and
//     profiles.
//
// # Logs
//
// herma reads the format strings in the installed Hermes's source and in its own plugin, and keeps a message's fixed
// text where one fits. Of the values it keeps counts, session ids, tools, and the home's models and platforms. Of an
// error's text it keeps status codes, exception types and the usual causes, such as "rate limit", in …(…).
//
// Times, levels and loggers stay. So do a traceback's frames in Hermes, Python and installed packages, and the names in
// an import or attribute error there. Frames in your own files keep only their line numbers. A session id that Hermes
// did not make up becomes session-1, session-2 and so on.
//
// A plugin's or a library's message keeps its first words for as long as they are common technical ones. So does every
// message if herma cannot find Hermes's source, as from outside a container. An unusual error's own words are lost
// either way: look it up by its time in your log, and quote what you choose.
//
// # The config
//
// Switches, numbers, models, providers, ${VARIABLES} and values that Hermes itself lists stay. Paths, prompts, ids and
// the arguments of MCP servers go. So do PINs and passcodes, a number of four digits or more under a name that neither
// Hermes knows nor names an amount, and a model's name from its account or organisation on, as in ft:gpt-4o:…. A URL
// keeps its scheme and port, and its host if that is a known provider's or a private address. The names of settings
// stay, including those that you gave to MCP servers, plugins and profiles, except below a setting about users or
// chats. A file that does not parse keeps each line's number, indent, quotes and brackets.
//
// # A full bundle
//
// The active session is the last one that a person used. --full leaves the logs as they are above, and adds:
//
//   - full/messages.json: The session's last 2,000 messages, up to 32 MiB, without the copies that compaction makes.
//   - full/tool-calls.json: The arguments of its last 200 tool calls.
//   - full/requests/N.json: Its last five saved requests of up to 8 MiB, newest first, without headers. Hermes saves a
//     failed request with its response, and every request under HERMES_DUMP_REQUESTS=1.
//
// A request holds the system prompt, and with it your memories. herma takes out the secrets of all profiles and of your
// shell, any 12 characters in a row of one, Hermes's half-masked forms of them, and the known shapes. It also takes out
// any value of .env after its name, a PIN or password from there wherever it stands alone, the password flags of common
// commands such as "curl -u" and "mysql -p", and base64 that holds any of these. It cannot recognise a password that
// has no known shape and is in none of those places, so read a full bundle before you hand it over.
package debugbundle
