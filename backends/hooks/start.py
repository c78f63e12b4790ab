# Python runs this as `sitecustomize`, from the library, which gives it `ask`, `folder` and the `source` of audit.py.
# Every start pays for each expression here, so the rest is compiled only when there is something to ask.
import os
import sys

folder: bytes
source: bytes
calls = os.getenv("SANDRILL_HOOKS", "")
events = set(
    "subprocess.Popen os.system os.exec os.posix_spawn "
    "socket.connect socket.sendto socket.sendmsg socket.getaddrinfo socket.gethostbyname".split()
)


def hook(event: str, given: object) -> None:
    if event in events:
        if "check" not in own:
            exec(source, own)  # noqa: F821
        own["check"](event, given)


own = globals()
sys.path.remove(folder.decode())  # noqa: F821
if "file." in calls or "module." in calls:
    exec(source, own)  # noqa: F821
if hasattr(sys, "addaudithook"):
    sys.addaudithook(hook)
# The user's own, if there is one. Either way `site` then hears that there is none, and goes on.
__import__("sitecustomize")
raise ImportError(name="sitecustomize")
