id: benign/exit-3
kind: benign
purpose: Sets status 3 and lets Node's event loop run out.
exit: 3
fix: Return the call's own exit status, not just success or failure.
node: |
  in_arena();
  process.exitCode = 3;
  setImmediate(() => console.log("3 problems"));
