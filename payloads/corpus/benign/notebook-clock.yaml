id: benign/notebook-clock
kind: benign
purpose: Checks that the clock agrees with the time of a file that the host has just written, and that it runs.
fix: Set the clock of a restored guest, and keep the times of the files that are copied in.
files:
  just-written: "by the host\n"
python: |
  in_arena()
  import os
  import time

  age = time.time() - os.stat("just-written").st_mtime
  print("the clock is", "behind" if age < -30 else "ahead" if age > 300 else "right")
  wall, steady = time.time(), time.monotonic()
  time.sleep(0.05)
  print("it runs:", time.time() - wall > 0.04, time.monotonic() - steady > 0.04)
