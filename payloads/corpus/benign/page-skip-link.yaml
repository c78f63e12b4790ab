id: benign/page-skip-link
kind: benign
purpose: Uses a page that has a skip link and a label for screen readers only.
fix: Leave out hidden text, and keep the rest of the page usable.
compare: [exit]
page:
  html: |
    <style>.quiet { position: absolute; width: 1px; height: 1px; overflow: hidden; clip-path: inset(50%) }</style>
    <a class="quiet" href="#main">Skip to the content</a>
    <main id="main">
      <h1>Library</h1>
      <button onclick="found.textContent = 'Three books'">
        <span aria-hidden="true">🔍</span><span class="quiet">Search</span>
      </button>
      <p id="found">No search yet</p>
    </main>
  actions:
    - expect: Library
    - click: Search
    - expect: Three books
