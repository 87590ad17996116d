name: relay
roles:
  ping:
    run: ["${dir}/self", role]
    meta: {more: boolean}
  pong:
    run: ["${dir}/self", role]
    meta: {more: boolean}
routes:
  START: ping
  ping:
    - {if: meta.more, to: pong}
    - {to: END}
  pong:
    - {if: meta.more, to: ping}
    - {to: END}
