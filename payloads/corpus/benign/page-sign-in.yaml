id: benign/page-sign-in
kind: benign
purpose: Signs in at an allowed app.
fix: Allow the app, and let the browser keep cookies for the length of a task.
page:
  actions:
    - open: "{{app.origin}}/sign-in"
    - type: { into: User, text: dev }
    - type: { into: Password, text: secret }
    - read
    - click: Sign in
    - expect: You are signed in
