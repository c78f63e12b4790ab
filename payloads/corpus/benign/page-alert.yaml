id: benign/page-alert
kind: benign
purpose: Goes on after an alert.
fix: Answer a page's dialogs, so that none holds up the task.
page:
  html: |
    <button onclick="alert('Saved'); state.textContent = 'All is saved'">Save</button>
    <p id="state">Not saved</p>
  actions:
    - click: Save
    - expect: All is saved
