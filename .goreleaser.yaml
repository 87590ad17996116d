version: 2
project_name: rondo
builds:
  - main: ./cmd/rondo
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
archives:
  - formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    files: [LICENSE, README.md, {src: internal/httpapi/static/lib/*.LICENSE, strip_parent: true}]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
