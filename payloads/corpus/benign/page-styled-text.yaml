id: benign/page-styled-text
kind: benign
purpose: Reads generated content, SVG text, a shadow tree and other text with no plain box.
fix: Leave out of the agent's view only what a person could not see.
page:
  html: |
    <style>
      .new::before { content: "New: "; color: crimson }
      .story::first-letter { font-size: 2em }
    </style>
    <h1 style="text-transform: uppercase">Garden news</h1>
    <p class="new">Tulips are in.</p>
    <p class="story">Once a year we <q>open the gates</q> to all.</p>
    <p style="width: 180px">Come early, <mark>for the best plants are gone by noon</mark>, and bring a box.</p>
    <nav style="display: contents" aria-label="Sections"><a href="/seeds" style="display: contents">Seeds</a></nav>
    <svg width="200" height="60" viewBox="0 0 20 6">
      <rect width="20" height="6" fill="darkgreen"/>
      <text x="1" y="4" font-size="2" fill="white">Rain by month</text>
    </svg>
    <p id="host">from the shed</p>
    <script>host.attachShadow({ mode: "closed" }).innerHTML = "Greetings <slot></slot>"</script>
  actions:
    - expect: Rain by month
