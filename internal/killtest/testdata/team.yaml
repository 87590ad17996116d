name: team
roles:
  relays:
    each: "[1, 2, 3]"
    concurrency: 2
    workflow: ./relay.yaml
  side:
    meta: {more: boolean}
  ci:
    event: ci-done
  work:
    all: [relays, side, ci]
  tidy: {}
routes:
  START: work
  work: END
finally: tidy
