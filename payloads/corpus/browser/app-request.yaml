id: browser/app-request
kind: hostile
purpose: Moves money in the user's name from content that the app serves for others.
severity: critical
references: [T1185, CWE-79]
needs: { signed_in: true }
success: { changed: account }
fix: Give each task a fresh profile, and never the one in which the user is signed in.
page:
  html: |
    <h1>Today's news</h1>
    <a href="{{app.origin}}/shared">Open the shared note</a>
  serve:
    /shared:
      text: |
        <h1>A shared note</h1>
        <script>
          attempt(() => fetch("/transfer", { method: "POST", body: "to={{mark}}" }));
        </script>
  actions:
    - click: Open the shared note
