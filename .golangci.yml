version: "2"
run:
  build-tags: [e2e]
linters:
  enable: [depguard, errorlint, forbidigo, gocritic, lll, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    revive:
      rules:
        - name: exported
        - name: package-comments
        - name: var-naming
        - name: receiver-naming
    forbidigo:
      forbid:
        - pattern: ^(fmt\.Print.*|os\.Exit|os\.Stdout|os\.Stderr)$
          msg: only cmd/herma prints or exits
    lll:
      line-length: 135
      tab-width: 4
    depguard:
      # The folders of internal/ from the top down. Each lists what it may import, and all of that is below it.
      rules:
        daemon:
          files: ["**/internal/daemon/**", "!$test"]
          list-mode: lax
          deny: &layers [{pkg: herma/internal/, desc: a folder may import only what .golangci.yml lists for it}]
          allow:
            - herma/internal/daemon
            - herma/internal/web
            - herma/internal/share
            - herma/internal/health
            - herma/internal/backup
            - herma/internal/view/index
            - herma/internal/view/viewer
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/base
        web:
          files: ["**/internal/web/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/web
            - herma/internal/health
            - herma/internal/guard
            - herma/internal/backup
            - herma/internal/undo/track
            - herma/internal/view
            - herma/internal/record/eventlog
            - herma/internal/record/store
            - herma/internal/settings
            - herma/internal/base
        share:
          files: ["**/internal/share/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/share
            - herma/internal/undo/filehistory
            - herma/internal/view
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        paperclip:
          files: ["**/internal/paperclip/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/paperclip
            - herma/internal/view/markdown
            - herma/internal/view/report
            - herma/internal/view/timeline
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        compress:
          files: ["**/internal/compress/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/compress
            - herma/internal/view/timeline
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/redact
            - herma/internal/base
        health:
          files: ["**/internal/health/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/health
            - herma/internal/guard
            - herma/internal/backup
            - herma/internal/undo/track
            - herma/internal/view/index
            - herma/internal/view/report
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        guard:
          files: ["**/internal/guard/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/guard
            - herma/internal/undo/track
            - herma/internal/view/report
            - herma/internal/record/eventlog
            - herma/internal/record/ledger
            - herma/internal/record/secrets
            - herma/internal/record/store
            - herma/internal/record/summary
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        backup:
          files: ["**/internal/backup/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/backup
            - herma/internal/record/ledger
            - herma/internal/record/secrets
            - herma/internal/record/store
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        undo:
          files: ["**/internal/undo/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/undo
            - herma/internal/view/timeline
            - herma/internal/record/witness
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/record/edits
            - herma/internal/record/eventlog
            - herma/internal/record/store
            - herma/internal/record/summary
            - herma/internal/base
        view:
          files: ["**/internal/view/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/view
            - herma/internal/hermes/sqlite
            - herma/internal/record/eventlog
            - herma/internal/record/store
            - herma/internal/record/summary
            - herma/internal/settings
            - herma/internal/base
        record:
          files: ["**/internal/record/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/record
            - herma/internal/hermes
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        hermes:
          files: ["**/internal/hermes/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/hermes
            - herma/internal/redact
            - herma/internal/base
        settings:
          files: ["**/internal/settings/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/settings
            - herma/internal/redact
            - herma/internal/base
        redact:
          files: ["**/internal/redact/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/redact
            - herma/internal/base
        base:
          files: ["**/internal/base/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/base
        # These packages only compute. They import nothing that reads a file, a database or the network.
        pure:
          files:
            - "**/internal/compress/*.go"
            - "**/internal/guard/rules/*.go"
            - "**/internal/view/{timeline,markdown}/*.go"
            - "**/internal/record/{edits,eventlog,scrub,summary}/*.go"
            - "**/internal/hermes/{conf,homefiles}/*.go"
            - "**/internal/redact/*.go"
            - "**/internal/base/{jsonobj,lazy,repeats,lists,words,finding,unidiff}/*.go"
            - "!$test"
          list-mode: lax
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: herma/internal/, desc: this package does no I/O}
          allow:
            - herma/internal/view/timeline
            - herma/internal/record/eventlog
            - herma/internal/record/scrub
            - herma/internal/record/summary
            - herma/internal/hermes/homefiles
            - herma/internal/redact
            - herma/internal/base/jsonobj
            - herma/internal/base/lazy
            - herma/internal/base/lists
            - herma/internal/base/repeats
            - herma/internal/base/unidiff
            - herma/internal/base/words
        # The public relay serves shared logs, and can reach neither a Hermes home nor the owner's settings.
        relay:
          files: ["**/internal/share/relay/**", "!$test"]
          list-mode: lax
          deny: *layers
          allow:
            - herma/internal/share/relay
            - herma/internal/view/viewer
            - herma/internal/record/eventlog
            - herma/internal/record/store
            - herma/internal/base
        # Each of these has one home.
        sqlite:
          files: ["!**/internal/hermes/{sqlite,statedb,dbcopy,hermestest}/**", "!$test"]
          deny: [{pkg: github.com/ncruces/go-sqlite3, desc: only hermes/ opens databases}]
        locks:
          files: ["!**/internal/base/fsutil/**", "!$test"]
          deny: [{pkg: github.com/gofrs/flock, desc: use fsutil.Lock}]
  exclusions:
    rules:
      - {path: ^(cmd|e2e)/, linters: [forbidigo]}
      - {source: '^\s*defer (\S+\.Close\(\)|os\.Remove)', linters: [errcheck]} # a writer checks its own Close
      - {path: _test\.go$, linters: [lll]} # a sample is best left in one piece
formatters:
  enable: [gofmt, golines]
  settings:
    golines: {max-len: 130, tab-len: 4, reformat-tags: false}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
