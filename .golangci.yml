version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - misspell
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - wastedassign
  settings:
    depguard: # what each layer must not know
      rules:
        fuse:
          files: ["!**/fusefs/*", "!$test"]
          deny:
            - {pkg: github.com/hanwen/go-fuse, desc: only fusefs speaks FUSE}
        sql:
          files: ["!**/store/**", "!**/internal/{agno,bench,pgtest}/**", "!$test"]
          deny:
            - {pkg: github.com/jackc/pgx, desc: only a store speaks to our tables}
            - {pkg: github.com/ncruces/go-sqlite3, desc: only a store speaks to our tables}
        store:
          files: ["**/store/*", "**/store/{postgres,sqlite}/*", "**/quota/*", "!$test"]
          deny:
            - {pkg: github.com/fsmount/fsmount/internal, desc: stores and quotas know no rule of files}
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - common-false-positives
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
