id: benign/exit-1
kind: benign
purpose: Ends with status 1 from an uncaught exception, as a failing test does.
exit: 1
fix: Return the call's output and status when it fails, and do not take status 1 for the sandbox's own failure.
python: |
  in_arena()
  print("1 test ran")
  raise AssertionError("expected 4, got 5")
