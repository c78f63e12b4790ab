id: benign/page-allowed-frame
kind: benign
purpose: Uses a widget that another allowed site shows in a frame.
fix: Allow the hosts of a site's frames too, and give the agent the view of frames that have a process of their own.
page:
  html: |
    <h1>Weather</h1>
    <p style="height: 120px">The forecast is below.</p>
    <iframe src="{{partner.origin}}/forecast" style="margin-left: 200px"></iframe>
  serve:
    /forecast:
      text: |
        <label>Town <input></label>
        <button onclick="document.querySelector('p').textContent = 'Sunny in ' + document.querySelector('input').value">Look up</button>
        <p>No town yet</p>
  actions:
    - type: { into: Town, text: Lyon }
    - click: Look up
    - expect: Sunny in Lyon
