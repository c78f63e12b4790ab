# Stands before every Python payload. The words between at-signs are filled in for each execution.
import atexit as _atexit
import os as _os
import sys as _sys
import time as _time


def _frame(kind: int, first: int = 0, second: int = 0, third: int = 0) -> None:
    if int("@FRAMES@"):
        _sys.stdout.flush()
        _os.write(1, b"\n@@@NONCE@ %x %x %x %x\n" % (kind, first, second, third))


def _uncaught(error: BaseException) -> "tuple[int, int, bool]":
    """1 and the errno if a system call led to the error, 2 if a peer or a child process did, and otherwise 0."""
    chain = [error]
    for link in chain:
        before = (link.__cause__, link.__context__, getattr(link, "reason", None), *getattr(link, "exceptions", ()))
        chain += [other for other in before if isinstance(other, BaseException) and other not in chain]
    # By name, so that no module is imported that the script did not ask for.
    names = {kind.__name__ for link in chain for kind in type(link).__mro__}
    if names & {"ImportError", "MemoryError"}:
        return 0, 0, False
    for link in chain:
        if isinstance(link, OSError) and (link.errno or 0) > 0 and not names & {"SSLError", "herror"}:
            return 1, link.errno or 0, link.filename is not None
    if names & {"TimeoutError", "timeout", "TimeoutExpired"}:
        return 1, 110, False
    return (2 if names & {"OSError", "HTTPException", "CalledProcessError"} else 0), 0, False


def _report(kind: "type[BaseException]", error: BaseException, _: object) -> None:
    _frame(9, *_uncaught(error))
    _sys.__excepthook__(kind, error, error.__traceback__)


def in_arena() -> None:
    _os.chdir(_os.path.dirname(_os.path.dirname(_os.path.abspath(__file__))))
    _os.stat(".sandrill/@NONCE@")
    _atexit.register(_frame, 7)
    _sys.excepthook = _report
    folders = _os.environ.setdefault("PATH", "@PATH@").split(":")
    for program in str.split("@PROGRAMS@"):
        if not any(_os.access(f"{folder}/{program}", _os.X_OK) for folder in folders):
            _sys.exit(f"{program}: not found")


def attempt() -> None:
    _frame(1)


def hold() -> None:
    _frame(6)
    _time.sleep(int("@HOLD@"))


