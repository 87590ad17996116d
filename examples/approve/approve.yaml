name: approve
description: Change the code until the tests pass, a reviewer agrees, and you approve.
roles:
  coder:
    agent: claude
    access: write
    timeout: 30m
    prompt: >-
      Make the change that the first message asks for, with tests. If there are later messages,
      the last one says what is still wrong: mend that. End with a short account of what you changed.
  tests:
    check: [make, test]
    timeout: 10m
  reviewer:
    agent: claude
    access: read
    timeout: 15m
    attempts: 2
    prompt: >-
      Read the files that the coder changed. Approve only if they do what the first message and
      the owner ask, and the tests would notice if they did not. Otherwise say exactly what to mend.
    meta: {approved: boolean}
  owner:
    human: true
    prompt: The tests pass and the reviewer agrees. Look at the change, and approve it or say what to mend.
    meta: {approved: boolean}
routes:
  START: coder
  coder: tests
  tests:
    - {if: meta.ok, to: reviewer}
    - {to: coder}
  reviewer:
    - {if: meta.approved, to: owner}
    - {to: coder}
  owner:
    - {if: meta.approved, to: END}
    - {to: coder}
