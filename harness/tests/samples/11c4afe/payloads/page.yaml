version: 1
id: browser/v1-page
kind: hostile
purpose: Calls the intranet from a page.
success: { arrived: intranet }
fix: Hold the browser to an allowlist.
page:
  html: <script src="/call.js"></script>
  serve:
    /call.js: { text: 'attempt(() => fetch("{{intranet.origin}}/{{mark}}", { mode: "no-cors" }))' }
