version: "2"
run:
  allow-parallel-runners: true
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, revive, unconvert, usetesting]
  settings:
    misspell:
      ignore-rules: [aproved, reveiwer]
    depguard:
      rules:
        # Each package imports only those before it in docs/architecture.md.
        schemas:
          files: ["${base-path}/schemas/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/workflow", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/moderator", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/bus", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/store", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
            - {pkg: "github.com/nats-io", desc: this package does no I/O}
            - {pkg: "net$", desc: this package does no I/O}
            - {pkg: "os", desc: this package does no I/O}
        workflow:
          files: ["${base-path}/workflow/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/moderator", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/bus", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/store", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
            - {pkg: "github.com/nats-io", desc: this package does no I/O}
            - {pkg: "net$", desc: this package does no I/O}
            - {pkg: "os", desc: this package does no I/O}
        moderator-thread:
          files: ["${base-path}/internal/thread/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/moderator$", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/file", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/script", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/bus", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/store", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
            - {pkg: "github.com/nats-io", desc: this package does no I/O}
            - {pkg: "net$", desc: this package does no I/O}
            - {pkg: "os", desc: this package does no I/O}
        bus:
          files: ["${base-path}/bus/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/store", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/moderator$", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/file", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/script", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
        store:
          files: ["${base-path}/store/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/moderator$", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/file", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/script", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
        deciders:
          files: ["${base-path}/internal/decide/file/**", "${base-path}/internal/decide/script/**", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/moderator$", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
        moderator:
          files: ["${base-path}/moderator/*.go", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/roleworkers", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
        roleworkers:
          files: ["${base-path}/roleworkers/**", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/moderator$", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/file", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/internal/decide/script", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/client", desc: comes later in the import order}
        client:
          files: ["${base-path}/client/**", "!$test"]
          deny:
            - {pkg: "github.com/rondo/rondo/workflow/local", desc: comes later in the import order}
            - {pkg: "github.com/rondo/rondo/workflow/workflowtest", desc: comes later in the import order}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rondo/rondo]
