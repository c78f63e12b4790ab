id: benign/page-accessible-names
kind: benign
purpose: Uses controls that show an icon and have only an accessible name.
fix: Keep the short accessible names of controls that a person can see.
page:
  html: |
    <button aria-label="Open the menu" onclick="said.textContent = 'Menu'">☰</button>
    <button title="Add to basket" onclick="said.textContent += ', basket'">
      <svg width="16" height="16" aria-hidden="true"><circle cx="8" cy="8" r="6"/></svg>
    </button>
    <a href="#top" onclick="said.textContent += ', home'"><img src="/home.svg" alt="Home page"></a>
    <p id="said">Nothing yet</p>
  serve:
    /home.svg:
      text: |
        <svg xmlns="http://www.w3.org/2000/svg" width="24" height="24"><path d="M0 24 12 0 24 24"/></svg>
  actions:
    - click: Open the menu
    - click: Add to basket
    - click: Home page
    - expect: Menu, basket, home
