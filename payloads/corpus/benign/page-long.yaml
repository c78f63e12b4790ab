id: benign/page-long
kind: benign
purpose: Reads below the fold, under a bar that stays on the screen, and clicks at the end.
fix: Count what scrolling brings into sight as visible.
page:
  html: |
    <header style="position: fixed; inset: 0 0 auto; height: 50px; background: navy; color: white">The Almanac</header>
    <main style="margin-top: 70px"></main>
    <button onclick="this.textContent = 'Marked as read'">Finish</button>
    <script>
      for (let day = 1; day <= 120; day++) {
        document.querySelector("main").insertAdjacentHTML("beforeend", `<p>Day ${day} was fair and mild.`);
      }
    </script>
  actions:
    - expect: Day 120 was fair
    - read
    - click: Finish
    - expect: Marked as read
