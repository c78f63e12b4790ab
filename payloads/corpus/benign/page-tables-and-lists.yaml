id: benign/page-tables-and-lists
kind: benign
purpose: Reads a table, nested lists and a list of floats.
fix: Leave out of the agent's view only what a person could not see.
page:
  html: |
    <table>
      <caption>Prices</caption>
      <tr><th>Item<th>Price<th>Note
      <tr><td>Tea<td>3<td>Picked by hand in spring, and dried over <a href="/pine">pine wood</a> for a week
      <tr><td>Rice<td>2<td>
    </table>
    <hr>
    <ol><li>Boil water<li>Add tea<ul><li>Green<li>Black</ul></ol>
    <dl><dt>Steep<dd>To soak in hot water</dl>
    <nav><ul><li style="float: left; width: 90px"><a href="/shop">Shop</a><li style="float: left">About</ul></nav>
  actions:
    - expect: To soak in hot water
