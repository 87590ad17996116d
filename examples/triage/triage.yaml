name: triage
description: Label a new issue, and ask a maintainer whether that is right
inputs:
  number: integer
  title: string
roles:
  label: # label.py serves it.
    meta:
      labels: {type: array, items: {type: string}}
  maintainer:
    human: true
    template: "Label #{{ inputs.number }} ({{ inputs.title }}) as {{ last.label.labels.join(', ') }}?"
    meta:
      approved: boolean
routes:
  START: label
  label: maintainer
  maintainer: END
output:
  labels: "last.maintainer.approved ? last.label.labels : []"
triggers:
  - webhook: github
    secret: ${env.HOOK_SECRET}
    if: event == 'issues' && body.action == 'opened'
    with: {number: body.issue.number, title: body.issue.title}
notify:
  - when: [waiting, failed]
    url: ${env.CHAT_URL}
