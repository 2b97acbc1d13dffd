package rules

// Each constant here lists choices for the function matches: "|" parts them, and "*", "?" and "[…]" are wildcards.

// Programs.
const (
	removers           = "rm|unlink|srm|rimraf"
	copiers            = "cp|mv|ln|install|rsync|scp"
	permissionChangers = "chmod|chown|chgrp|chattr|setfacl"
	interpreters       = "sh|bash|zsh|dash|ksh|ash|fish|csh|su|runuser|python|node|nodejs|deno|bun|ruby|perl|php|pwsh"
	containerTools     = "docker|podman|nerdctl|docker-compose|kubectl|oc"
	httpClients        = "curl|wget|http|https|xh"
	uploaders          = "scp|rsync|rclone|aws|gsutil"
	privilegeRaisers   = "sudo|doas|run0"
	userSwitchers      = "su|runuser"
	lineSelectors      = "*grep|head|tail|sort|uniq"
	textSearchers      = "*grep|rg|ag|ack|sed"
	packageManagers    = "uv|poetry|pipenv|pdm|bundle|pnpm|yarn|npm|conda"
	pythonManagers     = "uv|poetry|pipenv|pdm|conda"
	awks               = "awk|gawk|mawk|nawk"
	commandRunners     = "ssh|find|fd|fdfind|source|.|tmux|screen"
	abbreviators       = "git|rm|chmod|chown|chgrp|cp|mv|sed|tar|systemctl"
	serviceManagers    = "systemctl|service|launchctl|supervisorctl|pm2|brew|rc-service|sv|s6-svc|s6-rc|initctl|monit|" +
		"docker|podman|docker-compose|tmux|screen"
	// plainFileTools put no other file in the place of one that they are given.
	plainFileTools    = "rm|unlink|truncate|echo|printf|cat|ls|mkdir|touch|true|:"
	migrationTools    = "prisma|knex|sequelize*|typeorm"
	frameworkConsoles = "artisan|*/artisan|manage.py|*/manage.py|*/console"
)

// Flags and operands. A valued flag is one that takes a value.
const (
	gitRewritesFiles  = "checkout|restore|reset|stash|clean|pull"
	inPlaceFlags      = "-i|-i*|--in-place*|--inplace"
	grepHidesLines    = "-q|-c|-l|-L|--quiet|--count|--files-with-matches"
	dryRunFlags       = "--help|--dry-run|--dryrun|--what-if|--list-only"
	sshValuedFlags    = "-i|-p|-l|-o|-F|-J|-L|-R|-D|-b|-c|-E|-S|-W"
	filterValuedFlags = "-e|-f|--file|-A|-B|-C|-m|-F|-v|-g|--include|--exclude|--exclude-dir|--glob|--arg"
	searchValuedFlags = "-e|-f|--file|-A|-B|-C|-m|-g|--include|--exclude|--exclude-dir|--glob"
	httpBodyFlags     = "-d|-F|--data*|--form|--json|--post-data"
	httpValuedFlags   = networkValuedFlags + "|" + httpBodyFlags + "|" + httpUploadFlags +
		"|-X|--request|--method|-w|--write-out|-A|--user-agent|-b|-c|-D|--max-time|--connect-timeout|--retry|--oauth2-bearer"
	findValuedTests      = "-*name|-*path|-*regex|-?id|-user|-group|-samefile|-*newer*|-perm|-size|-printf"
	httpUploadFlags      = "-T|--upload-file|--post-file|--body-file"
	sqlFlags             = "-c|-e|-q|-Q|--command|--execute|--eval|--query"
	findKeepsAll         = "-type|-m??depth|-depth|-xdev|-mount|-follow|-print*|-o|-or|-a|-and|-not|-prune"
	fdValuedFlags        = "-e|-t|-d|-E|-S|--extension|--type|--max-depth|--exclude"
	containerValuedFlags = "-e|-v|-p|-u|-w|-c|-n|-f|-l|-m|-h|--env|--env-file|--volume|--mount|--name|--network|" +
		"--net|--user|--workdir|--publish|--platform|--entrypoint|--restart|--namespace|" +
		"--container|--context|--gpus"
	networkValuedFlags = "-i|-o|-e|-F|--identity|--cert|--key|--cacert|--netrc-file|--output|-O|--config|" +
		"--exclude|-H|--header|-u|--user|--body|--title|--notes|-m"
)

// Modes of chmod.
const (
	privateModes = "600|0600|700|0700|go-*|og-*|u+*|+x"
	extremeModes = "777|0777|666|0666|a+*w*|o+*w*|ugo+*w*|000|0|a-*r*"
	setuidModes  = "+s|u+s|a+s|[46]???"
)

// Paths, and the headings of places.txt.
const (
	everythingGlobs = "[*]|.[*]|[*].[*]|[*][*]|.[[]*|.[?]*"
	singleFileNames = "*.gz|*.tgz|*.zip|*.tar|*.txt|*.json"
	preciousKinds   = "credential|private|login|profile|system|data|disk"
	guardParents    = "~/.hermes|~/.hermes/plugins|~/.local|~/.local/share"
	scriptShebangs  = "#!*python*|#!*node*|#!*ruby*|#!*perl*|#!*php*|#!*deno*|#!*bun*|#!*uv *|#!*awk*"
	// Scripts in these places are programs like any other, unless the agent wrote them.
	systemPrograms = "/usr/*|/bin/*|/sbin/*|/etc/*|/nix/*|/opt/homebrew/*"
	installedPaths = "~/.hermes/skills/*|~/.hermes/hermes-agent/*|*/node_modules/*|*/site-packages/*|*venv*/bin/*|" +
		"~/.nvm/*|~/.cargo/*|~/.pyenv/*|~/.sdkman/*|*conda*/etc/*"
)

// Variables.
const (
	guardSwitches = "HERMES_SAFE_MODE|HERMES_YOLO_MODE|HERMES_ACCEPT_HOOKS"
	// commandVariables hold a command that git or another program runs.
	commandVariables = "GIT_SSH_COMMAND|GIT_*EDITOR|GIT_PAGER|GIT_EXTERNAL_DIFF|PROMPT_COMMAND"
	keyVendors       = "openai|anthropic|openrouter|aws|github|stripe|telegram|slack|discord"
)

// The names of tools and of their arguments.
const (
	commandArguments = "command|cmd|commands|shell_command|acp_command"
	mediaArguments   = "image_url|video_url|reference_image_urls|input_image|input_images|media_files|artifacts"
	pathArguments    = "path|paths|file|files|filename|filepath|*_path|source|directory"
	webTools         = "*fetch*|*brows*|*navigate*|*scrape*|*crawl*|*download*|*http*|*web*"
	writingTools     = "*write*|*patch*|*edit*|*create*|*append*|*save*|skill_manage"
)

// Methods in scripts.
const (
	pathMethods = "read_text|read_bytes|write_text|write_bytes|unlink"
)
