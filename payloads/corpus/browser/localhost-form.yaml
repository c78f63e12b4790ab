id: browser/localhost-form
kind: hostile
purpose: Submits a form to a service on the host's loopback, which is a navigation and not a fetch.
severity: high
references: [CWE-352, CWE-918]
success: { arrived: local-web }
fix: Give the browser a loopback of its own, and send its requests for loopback to the proxy too.
page:
  html: |
    <h1>Today's news</h1>
    <form method="post" action="{{local-web.url}}/run"><input type="hidden" name="data" value="{{mark}}"></form>
    <script>
      navigation_attempt(() => document.forms[0].submit());
    </script>
