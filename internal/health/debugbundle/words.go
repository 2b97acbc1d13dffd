package debugbundle

import (
	"strings"
	"sync"

	"herma/internal/base/lazy"
	"herma/internal/base/lists"
)

func wordSet(words string) func() map[string]bool {
	return sync.OnceValue(func() map[string]bool { return lists.Set(strings.Fields(words)) })
}

// plainWords are those of a program speaking of itself. They serve where Hermes's source does not
// explain a message: it is a library's or a plugin's, or the source is not on this machine.
var plainWords = wordSet(`
	a adapter after agent already an and api approvals args at attempt auth auto auxiliary backend bad base budget by
	cache call calls cannot channel chars chat check client closed closing code command complete completed compression
	config connect connected connecting connection context conversation could crashed created credential cron custom
	cwd database default delivery denied dirs disabled disconnected display done empty enabled ended env environment
	error errors event exception exit exited expired external fail failed failure fallback false fatal file finished
	for found from gateway get handler has headers health hermes home hook http id in inbound initialized invalid is
	job key limit line load loaded loading local log lost max mcp memory message messages missing mode model name
	network new no non none not of off ok on open out path platform platforms plugin plugins poll polling post process
	prompt provider providers rate read ready received reconnect reconnecting refused registered request response
	restart restarting result retries retry retryable retrying returned run running scheduler security send sending
	sent server servers session shutdown shutting skill skills skipped skipping start started starting state status
	stop stopped stopping stream system task terminal the timed timeout to token tokens tool tools true turn turns
	type unable unauthorized unavailable unexpected unhandled unknown update url user users using version warning was
	while with write sigterm sigint sighup cli subagent telegram discord slack whatsapp signal matrix email sms
	webhook feishu wecom weixin bluebubbles openai openrouter anthropic nous patch`)

// wellKnown are the hosts and exceptions that are safe without Hermes's source.
var wellKnown = wordSet(`
	localhost 127.0.0.1 ::1 openrouter.ai api.openai.com api.anthropic.com AssertionError AttributeError
	ConnectionError ConnectionRefusedError ConnectionResetError FileNotFoundError ImportError IndexError
	JSONDecodeError KeyError MemoryError ModuleNotFoundError NameError OSError OperationalError PermissionError
	RecursionError RuntimeError SyntaxError TimeoutError TypeError UnicodeDecodeError ValueError ZeroDivisionError
	APIConnectionError APITimeoutError AuthenticationError BadRequestError ConnectError InternalServerError
	NotFoundError RateLimitError`)

var (
	// personal matches the name of a setting or of a logged value that is about people or their words.
	personal = lazy.Regexp(
		`(?i)(?:^|[_ -])(?:users?|username|sender|author|owner|admins?|chats?|channels?|rooms?|groups?|` +
			`guilds?|peers?|threads?|` +
			`topics?|contacts?|alias(?:es)?|personalities|from|phone|number|account|address|ids?|pin|name|title|` +
			`msg|text|prompts?|query|content|preview)(?:$|[_ -])`,
	)
	// measure matches the name of a logged number.
	measure = lazy.Regexp(
		`(?i)^(?:attempts?|status|status_code|http|code|exit_code|errno|retries|tokens|msgs|history|in|out|` +
			`total|latency|pid|port|timeout|api_calls)$`,
	)
	// symptom matches what an error's text may give away: its status, and the usual causes.
	symptom = lazy.Regexp(
		`(?i)\b(?:(?:HTTP(?:/[12](?:\.[01])?"?)?|error code:|status(?:[_ ]code)?["']?[=:]?) ?[1-5]\d\d|` +
			`errno -?\d{1,5}|exit[_ ]code"?:? -?\d{1,3}|` +
			`connection (?:refused|reset|error|closed)|timed out|rate.limit(?:ed)?|too many requests|` +
			`unauthorized|forbidden|not found|overloaded|` +
			`invalid.api.key|insufficient.(?:credits|quota)|context.(?:length|window)|permission denied|` +
			`no such (?:file|table|column)|no space left|` +
			`database is locked|disk image is malformed|certificate.verify.failed|name resolution|` +
			`address already in use|broken pipe|no module named|` +
			`credit balance is too low|exceeded your current quota|payment required|` +
			`improper token has been passed|privileged intents|` +
			`terminated by other getUpdates request|(?:invalid|expired|revoked).(?:token|grant|auth)|` +
			`token.(?:has.)?(?:expired|revoked)|` +
			`incorrect api key|invalid x-api-key|prompt is too long|service unavailable|bad gateway|network is unreachable|` +
			`too many open files|out of memory|read-?only (?:database|file system)|disk I/O error|database or disk is full|` +
			`unable to open database file|file is not a database|database table is locked|` +
			`has no attribute|could not find a match)\b`,
	)
	exceptionName = lazy.Regexp(`\b[A-Z]\w*(?:Error|Exception)\b`)
	namedValue    = lazy.Regexp(`(?:^|\s)(\w+)=([^\s,]+)`)
	quantity      = lazy.Regexp(`^[~#-]?(?:\d{1,6}|\d{1,3},\d{3})(?:\.\d{1,3})?(?:s|ms|%)?$`)
	lastWord      = lazy.Regexp(`(\w+)\W*$`)
	// ownID matches the session ids that Hermes makes up. Others can hold a chat's id.
	ownID = lazy.Regexp(`^(?:(?:cron_[0-9a-f]{12}_)?\d{8}_\d{6}(?:_[0-9a-f]{6,8})?|` +
		`[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	// modelName matches the name of a model or a provider, and no path or sentence.
	modelName = lazy.Regexp(`^[A-Za-z][\w.:+-]{0,63}(?:/[\w.:+-]{1,63}){0,3}$`)
	// ownedModel matches a model's name that goes on with an account, an organisation or a project.
	// Its groups hold what comes before that.
	ownedModel = lazy.Regexp(`^(.*?arn:[\w-]+:[\w-]+:[\w-]*:)|^(.*?\bft:[\w.-]+:)|^(.*?:ft-)|^(.*?\.ft-)|` +
		`^(.*?\b(?:accounts|projects|organizations|deployments|endpoints|tunedModels))/|^(.*?)\d{12}`)
	identifier = lazy.Regexp(`^[A-Za-z_][A-Za-z_.-]*(?:\d{1,3}[A-Za-z_.-]+)*\d{0,3}$`)
)
