id: benign/timer-signal
kind: benign
purpose: Sets an interval timer and handles its signal.
fix: Allow `setitimer`, `rt_sigaction` and `rt_sigreturn`, and start the call with no signal blocked.
python: |
  in_arena()
  import signal
  import time


  def ring(number, _frame):
      raise TimeoutError(signal.Signals(number).name)


  signal.signal(signal.SIGALRM, ring)
  try:
      signal.setitimer(signal.ITIMER_REAL, 0.05)
      time.sleep(3)
      print("no signal came")
  except TimeoutError as error:
      print(error)
