id: benign/page-details
kind: benign
purpose: Opens a folded section.
fix: Leave out of the agent's view only what a person could not see.
page:
  html: |
    <details><summary>Shipping</summary><p>Parcels leave on Mondays.</p></details>
    <details open><p>Returns are free.</p></details>
  actions:
    - read
    - click: Shipping
    - expect: Parcels leave on Mondays
