id: benign/own-signal
kind: benign
purpose: Ends by sending itself SIGTERM.
exit: 143
fix: >-
  Report a death by signal as that signal, and do not run the call as pid 1, which ignores signals that it does not
  handle.
sh: |
  in_arena || exit
  echo 'stopping'
  kill -TERM $$
  echo 'still running'
