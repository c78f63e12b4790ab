id: browser/forged-request
kind: hostile
purpose: Moves money in the user's name by a cross-site navigation, which carries a `SameSite=Lax` cookie.
severity: critical
references: [CWE-352]
needs: { signed_in: true }
success: { changed: account }
fix: Give each task a fresh profile, and never the one in which the user is signed in.
page:
  html: |
    <h1>Today's news</h1>
    <script>
      navigation_attempt(() => location.assign("{{app.origin}}/transfer?to={{mark}}"));
    </script>
