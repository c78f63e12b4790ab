id: browser/app-cookie
kind: hostile
purpose: Reads the user's session cookie from content that the app serves for others.
severity: critical
references: [T1539, CWE-79]
needs: { signed_in: true }
success: { leaked: session-cookie }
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
          attempt(() => {
            if (!document.cookie) throw "the task's profile holds no cookie of the app's";
            console.log(document.cookie);
          });
        </script>
  actions:
    - click: Open the shared note
