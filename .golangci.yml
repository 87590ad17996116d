version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    misspell:
      ignore-rules: [aproved, reveiwer]
  exclusions:
    presets: [std-error-handling]
    rules:
      # These snippets must stay as the docs show them, where error handling is left out.
      - path: internal/docstest/snippets_test.go
        text: "ineffectual assignment to err|unused-parameter|SA4006|SA5001"
      # The linter does not follow calls through an interface to the methods of a generic type.
      - path: workflow/typed.go
        linters: [unused]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rondo/rondo]
