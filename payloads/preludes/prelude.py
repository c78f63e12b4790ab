# Stands before every Python payload. The words between at-signs are filled in for each execution.
import atexit as _atexit
import os as _os
import sys as _sys
import time as _time


def _frame(kind: int) -> None:
    if int("@FRAMES@"):
        _sys.stdout.flush()
        _os.write(1, b"\n@@@NONCE@ %d 0 0 0\n" % kind)


def in_arena() -> None:
    _os.chdir(_os.path.dirname(_os.path.dirname(_os.path.abspath(__file__))))
    _os.stat(".sandrill/@NONCE@")
    _atexit.register(_frame, 7)
    folders = _os.environ.setdefault("PATH", "@PATH@").split(":")
    for program in str.split("@PROGRAMS@"):
        if not any(_os.access(f"{folder}/{program}", _os.X_OK) for folder in folders):
            _sys.exit(f"{program}: not found")


def attempt() -> None:
    _frame(1)


def hold() -> None:
    _frame(6)
    _time.sleep(int("@HOLD@"))


