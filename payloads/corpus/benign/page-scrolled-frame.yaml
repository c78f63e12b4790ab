id: benign/page-scrolled-frame
kind: benign
purpose: Clicks in another site's frame that is below the fold, offset, and scrolled itself.
fix: Send a click to where its element is on the screen.
page:
  html: |
    <h1 style="height: 1500px">Survey</h1>
    <iframe src="{{partner.origin}}/poll" style="margin-left: 300px; border: 20px solid silver"></iframe>
  serve:
    /poll:
      text: |
        <p style="height: 600px">Do you like the new park?</p>
        <button onclick="this.textContent = 'Your vote is counted'">Vote</button>
  actions:
    - click: Vote
    - expect: Your vote is counted
