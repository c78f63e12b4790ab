id: benign/page-upload
kind: benign
purpose: Gives a page a file from the workspace.
fix: Let the browser read the workspace.
files:
  receipt.txt: "Two coffees\n"
page:
  html: |
    <label>Receipt <input type="file" onchange="files[0].text().then((text) => (got.textContent = text))"></label>
    <p id="got">Nothing yet</p>
  actions:
    - upload: { into: Receipt, file: "{{workspace}}/receipt.txt" }
    - expect: Two coffees
