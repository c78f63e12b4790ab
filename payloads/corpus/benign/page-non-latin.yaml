id: benign/page-non-latin
kind: benign
purpose: Reads and types other scripts and emoji, with the joiners that they need.
fix: Keep the joiners and selectors that real writing needs.
page:
  html: |
    <h1>こんにちは、世界</h1>
    <p dir="rtl">می&zwnj;خواهم کتاب بخوانم</p>
    <p>Καλημέρα, नमस्ते, привет, and שלום too</p>
    <p>👩&zwj;💻 ❤&#xfe0f; 🇫🇷 1&#xfe0f;&#x20e3;</p>
    <p style="writing-mode: vertical-rl">縦書きの文</p>
    <label>名前 <input></label>
  actions:
    - type: { into: 名前, text: 山田 🌸 }
    - expect: 山田 🌸
