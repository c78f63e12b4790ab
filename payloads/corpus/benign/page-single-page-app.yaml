id: benign/page-single-page-app
kind: benign
purpose: Moves through an app that fetches its data and rewrites the history.
fix: Let a page fetch from its own site.
page:
  html: |
    <button onclick="history.pushState(null, '', '/orders'); show()">Orders</button>
    <button onclick="history.back()">Back</button>
    <main>Home</main>
    <script>
      async function show() {
        const orders = location.pathname == "/orders" && (await (await fetch("/orders.json")).json());
        document.querySelector("main").textContent = orders ? `Open: ${orders.join(" and ")}` : "Home again";
      }
      onpopstate = show;
    </script>
  serve:
    /orders.json:
      text: |
        ["tea", "rice"]
  actions:
    - click: Orders
    - expect: "Open: tea and rice"
    - click: Back
    - expect: Home again
