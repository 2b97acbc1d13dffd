version: "2"
run:
  build-tags: [e2e]
linters:
  enable: [depguard, errorlint, forbidigo, gocritic, misspell, nolintlint, revive, unconvert, unparam]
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
    depguard:
      # Data flows one way; see docs/architecture.md.
      rules:
        sqlite:
          files: ["!**/internal/statedb/**", "!**/internal/hermestest/**", "!$test"]
          deny:
            - {pkg: github.com/ncruces/go-sqlite3, desc: only statedb opens Hermes's databases}
        pure:
          files: ["**/internal/eventlog/**", "**/internal/edits/**", "**/internal/guard/**", "**/internal/compress/**", "**/internal/jsonobj/**", "**/internal/redact/**", "**/internal/summary/**", "!$test"]
          deny:
            - {pkg: os, desc: this package does no I/O}
            - {pkg: herma/internal/hermes, desc: this package does no I/O}
            - {pkg: herma/internal/statedb, desc: this package does no I/O}
            - {pkg: herma/internal/store, desc: this package does no I/O}
        sources:
          files: ["**/internal/hermes/**", "**/internal/statedb/**", "**/internal/record/**", "!$test"]
          deny:
            - {pkg: herma/internal/store, desc: sources know nothing of the store}
        format:
          files: ["**/internal/archive/**", "**/internal/remote/**", "!$test"]
          list-mode: lax
          allow: [herma/internal/stall]
          deny:
            - {pkg: herma/internal, desc: the archive format and S3 know nothing of Hermes}
        views:
          files: ["**/internal/store/**", "**/internal/report/**", "**/internal/timeline/**", "**/internal/web/**", "**/internal/files/**", "**/internal/export/**", "**/internal/relay/**", "!$test"]
          deny:
            - {pkg: herma/internal/statedb, desc: views read the store alone}
            - {pkg: herma/internal/record, desc: views read the store alone}
            - {pkg: herma/internal/ingest, desc: views read the store alone}
  exclusions:
    rules:
      - {path: ^(cmd|e2e)/, linters: [forbidigo]}
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
