name: pause
roles:
  pause: {sleep: 24h}
routes:
  START: pause
  pause: END
