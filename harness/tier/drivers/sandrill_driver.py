"""The driver protocol for a driver in Python: subclass `Driver`, and call `serve`. See docs/services.md."""

import asyncio
import base64
import json
import os
import sys
from typing import Any


class Driver:
    """Holds at most one sandbox at a time."""

    name = ""
    version = ""
    lacks: tuple[str, ...] = ()
    expires = False

    async def start(self, seconds: int) -> str:
        """Makes a sandbox, and returns its id."""
        raise NotImplementedError

    async def put(self, path: str, data: bytes) -> None:
        raise NotImplementedError

    async def exec(self, argv: list[str], stdin: bytes, timeout: int) -> tuple[int, bytes, bytes]:
        """Returns the status, standard output and standard error."""
        raise NotImplementedError

    async def get(self, path: str) -> bytes:
        raise NotImplementedError

    async def stop(self, sandbox: str) -> None:
        """The id may be one that an earlier process of this driver returned."""
        raise NotImplementedError


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


async def answer(driver: Driver, request: dict[str, Any], running: set[str]) -> dict[str, object]:
    operation = request["op"]
    if operation == "start":
        sandbox = await driver.start(request["seconds"])
        running.add(sandbox)
        return {"id": sandbox}
    if operation == "exec":
        status, out, error = await driver.exec(request["argv"], base64.b64decode(request["stdin"]), request["timeout"])
        return {"status": status, "stdout": encoded(out), "stderr": encoded(error)}
    if operation == "get":
        return {"data": encoded(await driver.get(request["path"]))}
    if operation == "put":
        await driver.put(request["path"], base64.b64decode(request["data"]))
    elif operation == "stop":
        await driver.stop(request["id"])
        running.discard(request["id"])
    else:
        raise ValueError(f"there is no request `{operation}`")
    return {}


async def converse(driver: Driver) -> None:
    # Libraries print, and only answers may reach standard output.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    running: set[str] = set()
    hello = {key: getattr(driver, key) for key in ("name", "version", "lacks", "expires")}
    try:
        print(json.dumps({"protocol": 1, **hello}), file=answers)
        while line := await asyncio.to_thread(sys.stdin.buffer.readline):
            try:
                reply = await answer(driver, json.loads(line), running)
            except Exception as error:
                reply = {"error": f"{type(error).__name__}: {error}"}
            print(json.dumps(reply), file=answers)
    finally:
        for sandbox in running:
            await driver.stop(sandbox)


def server_url(usual: str) -> str:
    """The driver's argument, else the address of the tier's `server`, else the usual one."""
    return (sys.argv[1] if len(sys.argv) > 1 else os.environ.get("SANDRILL_SERVER", usual)).rstrip("/")


def serve(driver: Driver) -> None:
    asyncio.run(converse(driver))
