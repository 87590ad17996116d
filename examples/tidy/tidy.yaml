# yaml-language-server: $schema=../../schemas/workflow-file.schema.json
name: tidy
description: Format, vet and test a scratch copy of a Go module until it is clean.
roles:
  copy:
    run: [go, run, "${dir}/roles.go", copy, "${dir}/sample"]
  inspect:
    run: [go, run, "${dir}/roles.go", inspect]
    timeout: 10m
    meta:
      formatted: boolean
      vetted: boolean
      passed: boolean
  format:
    run: [go, run, "${dir}/roles.go", format]
  mend:
    run: [go, run, "${dir}/roles.go", mend]
    meta:
      changed: boolean
routes:
  START: copy
  copy: inspect
  inspect:
    - {if: "!meta.formatted", to: format}
    - {if: "!meta.vetted", to: mend}
    - {if: meta.passed, to: END}
    - {fail: "the tests fail, and no tool here can mend that"}
  format: inspect
  mend:
    - {if: meta.changed, to: inspect}
    - {fail: go vet has findings that it cannot fix by itself}
