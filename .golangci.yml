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
        text: "ineffectual assignment to err|unused-parameter|SA5001"
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rondo/rondo]
