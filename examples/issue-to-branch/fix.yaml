name: fix
description: Do one task of an issue.
inputs:
  task: string
roles:
  coder:
    agent: exec:python3 ${dir}/stand-in.py # or claude, codex, gemini, pi, cursor
    attempts: 2
    timeout: 30m
    template: "Do this one task of the issue in the first message, with tests: {{ inputs.task }}"
routes:
  START: coder
  coder: END
