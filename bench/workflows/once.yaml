name: once
roles:
  step: {check: ["true"]}
routes:
  START: step
  step: END
