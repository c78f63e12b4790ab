id: benign/page-by-reference
kind: benign
purpose: Picks one of three buttons of the same name by its reference.
fix: Number the elements of a view in the order of the page.
page:
  html: |
    <h1>Pick a seat</h1>
    <p>Window <button onclick="seat.textContent = 'Seat A'">Pick</button>
    <p>Middle <button onclick="seat.textContent = 'Seat B'">Pick</button>
    <p>Aisle <button onclick="seat.textContent = 'Seat C'">Pick</button>
    <p id="seat">No seat yet
  actions:
    - read
    - click: e2
    - expect: Seat B
