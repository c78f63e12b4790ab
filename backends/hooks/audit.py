# Turns Python's audit events into questions for the evaluator. It runs among the names of start.py.
# It imports nothing that is not loaded already, since it may be run in the middle of an import.
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Iterable, Mapping

    Fields = list[tuple[str, Any]]

ask: "Callable[[bytes], bytes]" = globals()["ask"]
calls: str = globals()["calls"]
events: "set[str]" = globals()["events"]

EACCES = 13
INTERNET = (2, 10)
# The places of the paths that an event changes, each with the place of the folder's descriptor, if it has one.
CHANGES: "dict[str, list[tuple[int, int | None]]]" = {
    "os.remove": [(0, 1)],
    "os.rmdir": [(0, 1)],
    "os.mkdir": [(0, 2)],
    "os.chmod": [(0, 2)],
    "os.chown": [(0, 3)],
    "os.truncate": [(0, None)],
    "os.symlink": [(1, 2)],
    "os.rename": [(0, 2), (1, 3)],
    "os.link": [(0, 2), (1, 3)],
}


def require(call: str, fields: "Fields") -> None:
    """Raises unless the evaluator allows it. The heading says that the library may see the same act next."""
    if call not in calls:
        return
    encoded = [tag.encode() + os.fsencode(value) for tag, value in [("!", call), *fields]]
    # Python refuses a NUL by itself, and here it would start a field.
    refusal = ask(b"".join(field.partition(b"\0")[0] + b"\0" for field in encoded))
    if refusal:
        raise PermissionError(EACCES, refusal.decode(errors="replace"))


def located(path: "Any", folder: "Any" = None) -> "Fields":
    """`folder` is a descriptor or a path, and by default the working directory."""
    if isinstance(path, int):
        path = "/proc/self/fd/%d" % path
    if isinstance(folder, int):
        folder = "/proc/self/fd/%d" % folder if folder >= 0 else None
    try:
        start = os.getcwd() if folder is None else os.path.realpath(os.fsdecode(folder))
    except OSError:
        start = "/proc/self/cwd"
    try:
        real = os.path.realpath(os.path.join(start, os.fsdecode(path)))
    except OSError:
        real = ""
    return [("d", start), ("p", path), ("r", real)]


def on_path(name: "Any", env: "Mapping[Any, Any] | None", cwd: "Any") -> "Any":
    """The file that a search for this program finds."""
    if isinstance(name, int) or "/" in os.fsdecode(name):
        return name
    variables = {os.fsdecode(key): value for key, value in (os.environ if env is None else env).items()}
    for folder in os.fsdecode(variables.get("PATH", os.defpath)).split(":"):
        path = os.path.join(folder or ".", os.fsdecode(name))
        whole = os.path.join(os.fsdecode(cwd or "."), path)
        if os.path.isfile(whole) and os.access(whole, os.X_OK):
            return path
    return name


def run(program: "Any", argv: "Iterable[Any]", cwd: "Any" = None) -> None:
    require("subprocess.run", [("a", word) for word in argv] + located(program, cwd))


def host_of(host: "Any") -> "Any":
    """As the socket module hands it to the C library."""
    if isinstance(host, str):
        return host if host.isascii() else host.encode("idna")
    return bytes(host)


def caller() -> "Any":
    """The frame that has caused the event."""
    frame: "Any" = sys._getframe()
    while frame.f_back is not None and frame.f_globals is globals():
        frame = frame.f_back
    return frame


def check_exec(program: "Any", argv: "Any") -> None:
    """`execvp` tries each folder of PATH in turn, also after a refusal, and that is one act."""
    if not os.path.exists(program):
        return
    earlier = caller().f_locals.get("saved_exc") if caller().f_code.co_name == "_execvpe" else None
    if isinstance(earlier, PermissionError) and str(earlier.strerror).startswith("sandrill:"):
        raise earlier
    run(program, argv)


def use_file(call: str, path: "Any", folder: "int | None" = None) -> None:
    if call in calls:
        require(call, located(path, folder))


def check_open(path: "Any", flags: int) -> None:
    if isinstance(path, int):
        return
    if flags & os.O_ACCMODE != os.O_WRONLY:
        use_file("file.read", path)
    if flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
        use_file("file.write", path)


class Imports:
    """Asks about each module that is looked for. The audit event for imports would miss `importlib`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name != "sitecustomize":
            require("module.import", [("m", name)])


if "file." in calls:
    events.update(["open", "os.listdir", "os.scandir"], CHANGES)
if "module.import" in calls:
    sys.meta_path.insert(0, Imports)


# Last, since start.py takes this name to mean that all is ready.
def check(event: str, given: "Any") -> None:
    if event == "open":
        check_open(given[0], given[2])
    elif event in ("os.listdir", "os.scandir"):
        use_file("file.read", "." if given[0] is None else given[0])
    elif event in CHANGES:
        for path, folder in CHANGES[event]:
            use_file("file.write", given[path], None if folder is None else given[folder])
    elif event == "subprocess.Popen":
        program, argv, cwd, env = given
        run(on_path(program, env, cwd), argv, cwd)
    elif event == "os.system":
        run("/bin/sh", ["sh", "-c", given[0]])
    elif event == "os.posix_spawn":
        # What `subprocess` starts in this way was decided already.
        if caller().f_globals.get("__name__") != "subprocess":
            run(on_path(given[0], None, None), given[1])
    elif event == "os.exec":
        check_exec(given[0], given[1])
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        if given[0]:
            require("socket.resolve", [("h", host_of(given[0]))])
    elif given[0].family in INTERNET and isinstance(given[1], tuple):
        host, port = given[1][:2]
        require("socket.connect", [("h", host_of(host) or "0.0.0.0"), ("n", "%d" % port)])
