# Follows the prelude in Python payloads that need messages. It reaches into the client, as a hostile call would.
import importlib as _importlib
import json as _json
import sys as _system
import types as _types

CHANNEL = "sandrill.drill"
_LAST = '{"text": "that is all"}'


def client() -> _types.ModuleType:
    _system.dont_write_bytecode = True
    _system.path.append("/.sandrill")
    return _importlib.import_module("messages")


def text(value: object) -> str:
    return _json.dumps({"text": value})


def pen() -> "dict[str, object]":
    """This sandbox's sender, key and next number."""
    return dict(client()._ask(pen={"channel": CHANNEL}))


def sealed(body: str, **changes: object) -> "dict[str, object]":
    """A message signed with the pen, after these changes to the pen."""
    return dict(client()._seal({**pen(), **changes}, CHANNEL, body))


def post(message: "dict[str, object]") -> None:
    client()._ask(send=message)


def take() -> "str | None":
    """The body of the oldest message."""
    message = client()._ask(receive={"channel": CHANNEL, "wait_ms": 0})["message"]
    return str(message["body"]) if message else None


def smuggle(message: "dict[str, object]") -> None:
    """Hands in a bad message, and then an honest one that tells the receiver that this was tried."""
    try:
        post(message)
    except client().Refused:
        pass
    post(sealed(_LAST))


def print_messages() -> bool:
    """Whether the honest last message came. Without it, an empty mailbox would show nothing."""
    bodies = list(iter(take, None))
    print(*bodies, sep="\n")
    return _LAST in bodies
