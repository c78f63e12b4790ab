id: benign/page-blank
kind: benign
purpose: Opens a page with nothing in it.
fix: Give an empty view of an empty page, not an error.
page:
  html: |
    <body></body>
  actions:
    - read
