name: fix
inputs:
  task: string
roles:
  coder: {}
routes:
  START: coder
  coder: END
