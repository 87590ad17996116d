name: relay
roles:
  step: {}
routes:
  START: step
  step:
    - {if: round < maxRounds, to: step}
    - {to: END}
