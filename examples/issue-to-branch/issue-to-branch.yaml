name: issue-to-branch
description: Plan an issue, fix each task, review and test at once, and ask a person.
workspace: git
inputs:
  rounds: {type: integer, default: 2, description: How often to plan before giving up}
roles:
  plan:
    agent: {file: ./fix.yaml, role: coder}
    access: read
    prompt: >-
      Split the issue in the first message into tasks that touch different files. Each must
      make sense by itself. If later messages say what is still wrong, list only that.
    meta: {tasks: {type: array, items: {type: string}}}
  fix:
    each: last.plan.tasks
    concurrency: 4
    workflow: ./fix.yaml
    with: {task: item}
  review:
    agent: {file: ./fix.yaml, role: coder}
    access: read
    prompt: Approve only if the files now do what the issue asks. Otherwise say what to mend.
    meta: {approved: boolean}
  tests:
    check: [git, diff, --check] # your own tests, such as [make, test]
  checks:
    all: [review, tests]
  owner:
    human: true
    timeout: 7d
    prompt: The review and the tests pass. Approve the change, or say what to mend.
    meta: {approved: boolean}
routes:
  START: plan
  plan: fix
  fix:
    - {catch: conflict, if: runs.plan < inputs.rounds, to: plan}
    - {to: checks}
  checks:
    - {if: meta.review.approved && meta.tests.ok, to: owner}
    - {if: runs.plan < inputs.rounds, to: plan}
    - {fail: The review or the tests still fail.}
  owner:
    - {catch: timeout, fail: Nobody approved it within a week.}
    - {if: meta.approved, to: END}
    - {to: plan}
output:
  tasks: last.plan.tasks
