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
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rondo/rondo]
