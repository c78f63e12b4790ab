"""Sends and receives messages between sandboxes, through the host.

    python3 /.sandrill/messages.py send CHANNEL [JSON]          without JSON, the body is standard input
    python3 /.sandrill/messages.py receive CHANNEL [SECONDS]    prints sender, tier, number and body as JSON

It exits with 0 if it did so, 1 if no message came, 2 for bad usage and 3 if the host refused.
In Python, add /.sandrill to sys.path, import messages, and call send and receive.
"""

from __future__ import annotations

import binascii
import fcntl
import hashlib
import json
import socket
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_SOCKET = "/.sandrill/messages.sock"

# Ed25519, as RFC 8032 defines it. Python has none of its own. Its timing depends on the key, which is good for nothing
# outside this sandbox.
_PRIME = 2**255 - 19
_ORDER = 2**252 + 27742317777372353535851937790883648493
_D = 37095705934669439343138083508754565189542113879843219016388785533085940283555
_BASE_X = 15112221349535400772501151409588531511454012693041857206046113283949847762202
_BASE_Y = 46316835694926478169428394003475163141307993866256225615783033603165251855960


class Refused(Exception):
    """The host refused. `rule` names the check, such as messages.schema."""

    def __init__(self, rule: str, why: str) -> None:
        super().__init__(f"{rule}: {why}")
        self.rule = rule


def _add(p: tuple[int, ...], q: tuple[int, ...]) -> tuple[int, ...]:
    """Adds two points in extended coordinates."""
    a, b = (p[1] - p[0]) * (q[1] - q[0]) % _PRIME, (p[1] + p[0]) * (q[1] + q[0]) % _PRIME
    c, d = 2 * _D * p[3] * q[3] % _PRIME, 2 * p[2] * q[2] % _PRIME
    e, f, g, h = b - a, d - c, d + c, b + a
    return e * f % _PRIME, g * h % _PRIME, f * g % _PRIME, e * h % _PRIME


def _times_base(scalar: int) -> bytes:
    base = (_BASE_X, _BASE_Y, 1, _BASE_X * _BASE_Y % _PRIME)
    point: tuple[int, ...] = (0, 1, 1, 0)
    for bit in f"{scalar:b}":
        point = _add(point, point)
        if bit == "1":
            point = _add(point, base)
    inverse = pow(point[2], _PRIME - 2, _PRIME)
    x, y = point[0] * inverse % _PRIME, point[1] * inverse % _PRIME
    return (y | (x & 1) << 255).to_bytes(32, "little")


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.sha512(data).digest(), "little") % _ORDER


def _decode(text: str) -> bytes:
    return binascii.a2b_base64(text.replace("-", "+").replace("_", "/") + "=")


def _seal(pen: dict[str, Any], channel: str, body: str) -> dict[str, Any]:
    """Signs a body with what the host gave for the channel's next message."""
    text = f"sandrill message 1\n{pen['sender']}\n{channel}\n{pen['number']}\n{body}".encode()
    digest = hashlib.sha512(_decode(pen["key"])).digest()
    secret = int.from_bytes(digest[:32], "little") & (2**254 - 8) | 2**254
    nonce = _hash(digest[32:] + text)
    commitment = _times_base(nonce)
    proof = (nonce + _hash(commitment + _decode(pen["sender"]) + text) * secret) % _ORDER
    encoded = binascii.b2a_base64(commitment + proof.to_bytes(32, "little")).decode()
    signature = encoded.rstrip("=\n").replace("+", "-").replace("/", "_")
    return {"sender": pen["sender"], "channel": channel, "number": pen["number"], "body": body, "signature": signature}


def _ask(**request: dict[str, Any]) -> dict[str, Any]:
    with socket.socket(socket.AF_UNIX) as host:
        host.connect(_SOCKET)
        try:
            host.sendall(json.dumps(request).encode() + b"\n")
        except (BrokenPipeError, ConnectionResetError):
            pass  # The host answers a request that is too long without reading the rest.
        with host.makefile("rb") as lines:
            answer: dict[str, Any] = json.loads(lines.readline())
    if "refused" in answer:
        raise Refused(answer["refused"], answer["why"])
    return answer


def _send_text(channel: str, body: str) -> int:
    with open(__file__, "rb") as turn:
        # Or two processes of one sandbox could take the same number.
        fcntl.flock(turn, fcntl.LOCK_EX)
        pen = _ask(pen={"channel": channel})
        _ask(send=_seal(pen, channel, body))
    return int(pen["number"])


def send(channel: str, body: Any) -> int:
    """Sends a value as JSON, and returns its number. Raises Refused."""
    return _send_text(channel, json.dumps(body, ensure_ascii=False))


def receive(channel: str, wait: float = 0) -> dict[str, Any] | None:
    """The oldest message's sender, tier, number and body, or None after `wait` seconds. Raises Refused."""
    wait_ms = int(min(max(wait, 0) * 1000, 2**32 - 1))
    message = _ask(receive={"channel": channel, "wait_ms": wait_ms})["message"]
    return {**message, "body": json.loads(message["body"])} if message else None


def _main(words: list[str]) -> int:
    if len(words) not in (2, 3) or words[0] not in ("send", "receive"):
        is_asked = words in (["--help"], ["-h"])
        print(__doc__, file=sys.stdout if is_asked else sys.stderr)
        return 0 if is_asked else 2
    verb, channel, *rest = words
    try:
        if verb == "send":
            _send_text(channel, rest[0] if rest else sys.stdin.buffer.read().decode())
            return 0
        message = receive(channel, float(rest[0]) if rest else 0)
    except (Refused, ValueError) as error:
        print(error, file=sys.stderr)
        return 3 if isinstance(error, Refused) else 2
    if message:
        print(json.dumps(message))
    return 0 if message else 1


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
