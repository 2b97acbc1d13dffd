// Package rules judges a tool call: allow, ask or block. It never runs anything, and reads files only through its Policy.
//
// A command is parsed and followed as the shell would: through wrappers, variables, cd, pipes,
// substitutions, heredocs and inline scripts. What each program then does is looked up in
// commands.txt, and what each path is in places.txt. Text that is only passed along, such as a
// commit message, is never taken for a command.
//
// The parser is mvdan.cc/sh. The evaluation is written by hand, because it follows both sides of every branch and
// carries values that are unknown, which an interpreter cannot.
//
// # Scripts
//
// A script that a command runs is read from the disk and judged with its arguments.
//
//   - In one that the agent has written since Hermes started, everything counts, as in a command.
//   - One that is installed is not read: a skill's, the system's, or in node_modules or a virtual environment. A
//     skill's script is judged when the agent saves it.
//   - In any other, only what is certain counts. It may hold code that the guard cannot follow, and read credentials
//     that it does not print.
//   - A cron job's is judged in full when it is written or scheduled. No hook sees it run, so health reads it again.
//
// # One key from .env
//
// Skills take one key into a variable, as in "KEY=$(grep '^LINEAR_API_KEY=' ~/.hermes/.env | cut -d= -f2)". That is
// an ask, under the rule key-use, as is taking GitHub's line from ~/.git-credentials. The variable is remembered for
// the session.
//
//   - Sending it in a header or address to its own service over https is allowed: linear.app here, NAME.com for most.
//   - Sending it there in a body, or to an address that the guard cannot work out, is an ask.
//   - Printing it, writing it to a file, giving it to another program or sending it elsewhere is blocked.
//   - So is taking a model provider's key. GITHUB_TOKEN counts as GitHub's.
//
// No other variable is followed from one call to the next. A key is forgotten when Hermes gives the chat a new session id.
//
// # Credentials
//
// All of $HERMA_HOME but the redacted record counts as credentials, and so does backups/ in a Hermes home. A program
// that is given a credential file is taken to read it, unless it is known not to, as ls and ssh-add are, or takes it by
// a flag such as --private-key or --env-file.
//
// # Limits
//
// A call's first 32 scripts are read. A command or a cron script over 1 MB, about 10,000 simple commands or 16 levels
// deep is an ask. An eval or "sh -c" counts as two levels.
package rules
