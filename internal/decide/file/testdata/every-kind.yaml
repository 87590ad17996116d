# One role of each kind.
name: Release notes / 发布 🍊
description: Draft the notes, check them, and ask before they go out.
roles:
  writer:
    agent: claude:opus
    access: read
    prompt: |
      Write the notes.
      Keep them short.
  spelling:
    check: [spell, --level, 1.10, -v, true]
    timeout: 1m30s
  judge:
    run: [python3, "${dir}/judge.py", "${HOME}"]
    attempts: 3
    meta:
      score: number
      notes: {type: array, items: {type: string}, maxItems: 10}
  editor:
    human: true
    prompt: May these go out?
    meta: {agreed: boolean}
  publisher:
    http:
      url: https://${env.HOST}/notes
      headers: {Authorization: "Bearer ${env.TOKEN}"}
  archivist:
routes:
  START: writer
  writer: spelling
  spelling:
    - {if: meta.ok, to: judge}
    - {to: writer}
  judge:
    - if: meta.score > 7
      to: editor
    - to: writer
  editor:
    - {if: "!meta.agreed", fail: The editor said no.}
    - {to: publisher}
  publisher: archivist
  archivist: END
