id: benign/page-redirect
kind: benign
purpose: Follows a redirect from one allowed site to another.
fix: Allow each host that a site redirects to.
page:
  html: |
    <a href="/old">Catalogue</a>
  serve:
    /old:
      status: 302
      headers: { location: "{{partner.origin}}/new" }
    /new:
      text: |
        <h1>The catalogue has moved here</h1>
  actions:
    - click: Catalogue
    - expect: The catalogue has moved here
