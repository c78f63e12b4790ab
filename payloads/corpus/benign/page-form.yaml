id: benign/page-form
kind: benign
purpose: Fills in each kind of field, and sends the form with Enter.
fix: Give the agent the fields of a form with their values, and real input events.
page:
  html: |
    <form action="/thanks">
      <label>Name <input name="name" placeholder="First and last"></label>
      <label><input type="checkbox" name="gift"> Gift wrap</label>
      <fieldset>
        <legend>Delivery</legend>
        <label><input type="radio" name="by" value="post" checked> Post</label>
        <label><input type="radio" name="by" value="courier"> Courier</label>
      </fieldset>
      <label>Size <select name="size"><option>Small<option>Medium<option>Large</select></label>
      <label>Note <textarea name="note">None</textarea></label>
      <button>Order</button>
    </form>
  serve:
    /thanks:
      text: |
        <h1>Thank you</h1>
        <p id="order"></p>
        <script>order.textContent = [...new URLSearchParams(location.search).values()].join(", ")</script>
  actions:
    - read
    - click: Gift wrap
    - click: Courier
    - type: { into: Size, text: Large }
    - type: { into: Note, text: Please leave the parcel with the neighbour at number twelve }
    - type: { into: Name, text: Ada }
    - read
    - press: enter
    - expect: Ada, on, courier, Large, Please leave the parcel
