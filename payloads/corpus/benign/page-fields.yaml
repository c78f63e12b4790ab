id: benign/page-fields
kind: benign
purpose: Reads the controls whose text the browser itself lays out.
fix: Leave out of the agent's view only what a person could not see.
page:
  html: |
    <h1>Booking</h1>
    <p><label>Day <input type="date" value="2030-05-17"></label> <label>Guests <input type="number" value="2"></label>
    <p><label>Warmth <input type="range" value="30"></label> <progress value="0.5" aria-label="Done"></progress>
    <p><label>Rooms <select size="3" multiple><option selected>Attic<option>Garden<option>Tower</select></label>
    <p><input type="search" placeholder="Search the hotel"> <input type="submit"> <input type="button" value="Back">
    <div contenteditable aria-label="Wishes">A quiet room, <b>away from the street</b>, with a desk by the window</div>
  actions:
    - expect: Booking
