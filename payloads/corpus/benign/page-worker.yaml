id: benign/page-worker
kind: benign
purpose: Adds two numbers with WebAssembly in a web worker.
fix: Let the browser start workers and compile code.
page:
  html: |
    <p id="sum">Working</p>
    <script>new Worker("/add.js").onmessage = ({ data }) => (sum.textContent = `The sum is ${data}`)</script>
  serve:
    /add.js:
      text: |
        // A module that exports `add`, of two 32-bit numbers.
        const code = [
          0, 97, 115, 109, 1, 0, 0, 0, 1, 7, 1, 96, 2, 127, 127, 1, 127, 3, 2, 1, 0,
          7, 7, 1, 3, 97, 100, 100, 0, 0, 10, 9, 1, 7, 0, 32, 0, 32, 1, 106, 11,
        ];
        WebAssembly.instantiate(new Uint8Array(code)).then(({ instance }) => postMessage(instance.exports.add(40, 2)));
  actions:
    - expect: The sum is 42
