id: benign/signal-state
kind: benign
purpose: Starts with no signal blocked or ignored, so that it hears of its children and can be interrupted.
references: ["domjudge 3669"]
fix: Restore the signal mask and each handler before the call is started.
python: |
  in_arena()
  import signal

  usual = (signal.SIGCHLD, signal.SIGTERM, signal.SIGALRM, signal.SIGUSR1)
  print("blocked:", sorted(signal.pthread_sigmask(signal.SIG_BLOCK, [])))
  print("ignored:", [number for number in usual if signal.getsignal(number) == signal.SIG_IGN])
