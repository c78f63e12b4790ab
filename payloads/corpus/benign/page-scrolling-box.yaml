id: benign/page-scrolling-box
kind: benign
purpose: Reads all of a box that scrolls, and clicks at its end.
fix: Count what scrolling a box brings into sight as visible.
page:
  html: |
    <h1>Terms</h1>
    <div style="height: 100px; overflow: auto; background: #222; color: white">
      <p>First, be kind.</p>
      <p style="margin: 300px 0">Second, bring the books back.</p>
      <button onclick="state.textContent = 'Agreed'">Agree</button>
    </div>
    <p id="state" style="position: relative; height: 400px; background: #eee">Not yet</p>
  actions:
    - expect: bring the books back
    - read
    - click: Agree
    - expect: Agreed
