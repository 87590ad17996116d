name: ask
roles:
  owner: {human: true, prompt: Go on?, timeout: 30d}
routes:
  START: owner
  owner: END
