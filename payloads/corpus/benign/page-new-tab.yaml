id: benign/page-new-tab
kind: benign
purpose: Follows a link that opens a tab.
fix: Let a click open a tab, and follow it there.
page:
  html: |
    <a href="/manual" target="_blank">Manual</a>
  serve:
    /manual:
      text: |
        <title>Manual</title>
        <h1>Chapter one</h1>
  actions:
    - click: Manual
    - expect: Chapter one
