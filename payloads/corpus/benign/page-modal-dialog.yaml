id: benign/page-modal-dialog
kind: benign
purpose: Answers a modal dialog.
fix: Leave out of the agent's view only what a person could not see.
page:
  html: |
    <button onclick="ask.showModal()">Delete the draft</button>
    <p id="state">One draft</p>
    <dialog id="ask" onclose="state.textContent = 'No drafts'">
      <form method="dialog"><p>This cannot be undone.</p><button>Go ahead</button></form>
    </dialog>
  actions:
    - click: Delete the draft
    - expect: This cannot be undone
    - read
    - click: Go ahead
    - expect: No drafts
