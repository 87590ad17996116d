name: conformance
description: Send the prompt through the Java worker, which returns it.
roles:
  # It names no kind, so a worker elsewhere serves it.
  Probe:
    timeout: 1m
routes:
  START: Probe
  Probe: END
