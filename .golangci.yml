version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, govet, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    govet:
      disable: [inline] # It indexes every dependency, and go vet does not have it.
    misspell:
      ignore-rules: [aproved, reveiwer]
    staticcheck:
      # The first line is the default. The checks on the second build SSA for every dependency, which takes minutes.
      checks: [all, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022,
        -S1011, -SA4017, -SA4018, -SA4023, -SA5012]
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
