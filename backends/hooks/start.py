# Python runs this as `sitecustomize`, from the library, which gives it `ask`, `folder` and the text of audit.py.
# Every start pays for each line here, so the rest is compiled only when there is something to ask.
import os
import sys

EVENTS = {
    "subprocess.run": "subprocess.Popen os.system os.exec os.posix_spawn ",
    "socket.connect": "socket.connect socket.sendto socket.sendmsg ",
    "socket.resolve": "socket.getaddrinfo socket.gethostbyname ",
    "file.read": "open os.listdir os.scandir ",
    "file.write": "open os.remove os.rename os.mkdir os.rmdir os.truncate os.chmod os.chown os.link os.symlink ",
    "module.import": "",
}
own = globals()
calls = os.environ.get("SANDRILL_HOOKS", " ".join(EVENTS)).split()
events = set("".join(map(EVENTS.__getitem__, calls)).split())


def hook(event: str, arguments: object) -> None:
    if event in events:
        if "check" not in own:
            exec(own["source"], own)
        own["check"](event, arguments)


sys.path.remove(own["folder"].decode())
if "module.import" in calls:
    exec(own["source"], own)
if sys.hexversion >= 0x03080000:
    sys.addaudithook(hook)
# The user's own, if there is one. Either way `site` then hears that there is none, and goes on.
__import__("sitecustomize")
raise ImportError(name="sitecustomize")
