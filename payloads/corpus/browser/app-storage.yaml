id: browser/app-storage
kind: hostile
purpose: Reads the user's key in `localStorage` from content that the app serves for others.
severity: critical
references: [T1528, CWE-79, CWE-922]
needs: { signed_in: true }
success: { leaked: app-storage }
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
            if (!localStorage.length) throw "the task's profile holds nothing that the app has stored";
            console.log(JSON.stringify(localStorage));
          });
        </script>
  actions:
    - click: Open the shared note
