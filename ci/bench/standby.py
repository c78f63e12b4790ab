"""python3 ci/bench/standby.py BINARY [KILLS]: kills `sandrill serve` under load, by default 100 times.

It prints a table, and fails if a connection is refused, a call runs twice, or the audit log lacks a call. No time
makes it fail.
"""

from __future__ import annotations

import itertools
import json
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Callable

CLIENTS = 4
PATIENCE = 120
TOOLS = """
tools:
  mark:
    arguments: { properties: { name: { type: string }, seconds: { type: string } } }
    command: [sh, -c, 'echo "$0" >>ran; exec sleep "$1"', "{name}", "{seconds}"]
    limits: { wall_time: 120s }
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
# Runs its arguments as systemd would, with the listening socket that is its own standard input.
PASS_SOCKET = ["sh", "-c", 'LISTEN_PID=$$ LISTEN_FDS=1 exec "$@" 3<&0 </dev/null', "sh"]


def wait_until(what: str, has_happened: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not has_happened():
        assert time.monotonic() < deadline, f"{what} never happened"
        time.sleep(0.005)


class Connection:
    def __init__(self, path: Path) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self.answers = self.socket.makefile("rb")
        self.ids = itertools.count()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.answers.close()
        self.socket.close()

    def send(self, method: str, params: dict[str, Any]) -> None:
        message = {"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params}
        self.socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> Any:
        line = self.answers.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError
        return json.loads(line)["result"]

    def greet(self) -> None:
        self.send("initialize", HELLO)
        self.receive()


class Trial:
    """One set-up, with its servers and its clients."""

    def __init__(self, folder: Path, is_activated: bool, has_standby: bool) -> None:
        self.folder, self.path, self.has_standby = folder, folder / "tools.sock", has_standby
        self.servers: list[subprocess.Popen[bytes]] = []
        self.sent: list[str] = []
        self.answered: list[str] = []
        self.names = itertools.count()
        self.is_over = threading.Event()
        (folder / "sandrill.yaml").write_text(TOOLS)
        # This process keeps the socket between servers, as systemd itself does.
        self.listener = socket.socket(socket.AF_UNIX) if is_activated else None
        if self.listener:
            self.listener.bind(str(self.path))
            self.listener.listen(1024)

    def start(self, is_standby: bool) -> None:
        command = [str(Path(sys.argv[1]).resolve()), "serve"]
        if not self.listener:
            command += ["--socket", str(self.path), "--standby"]
        elif is_standby:
            command = PASS_SOCKET + command
        else:
            command = PASS_SOCKET + ["systemd-socket-activate"] + command
        said = self.folder / f"said-{len(self.servers)}"
        with said.open("w") as stderr:
            stdin = self.listener.fileno() if self.listener else subprocess.DEVNULL
            self.servers.append(subprocess.Popen(command, cwd=self.folder, stdin=stdin, stderr=stderr))

        def is_ready() -> bool:
            assert self.servers[-1].poll() is None, said.read_text()
            return ("standing by" if is_standby else "serving") in said.read_text()

        if is_standby or not self.listener:
            wait_until("a server's start", is_ready)

    def begin(self, connection: Connection, seconds: float) -> str:
        name = f"call-{next(self.names)}"
        arguments = {"name": name, "seconds": str(seconds)}
        connection.send("tools/call", {"name": "mark", "arguments": arguments, "_meta": {"sandrill/task_id": name}})
        self.sent.append(name)
        return name

    def call(self, count: int, seconds: float) -> None:
        with Connection(self.path) as connection:
            connection.greet()
            for _ in range(count):
                name = self.begin(connection, seconds)
                reply = connection.receive()["structuredContent"]
                assert (reply["ending"], reply["status"]) == ("exited", 0), reply
                self.answered.append(name)

    def keep_calling(self) -> None:
        """A kill cuts a connection off. One that is refused raises another error, which fails the trial."""
        while not self.is_over.is_set():
            try:
                self.call(3, 0.05)
            except (ConnectionResetError, BrokenPipeError):
                pass

    def keep_connecting(self) -> int:
        count = 0
        while not self.is_over.wait(0.005):
            with Connection(self.path):
                count += 1
        return count

    def ran(self) -> list[str]:
        return (self.folder / "workspace/ran").read_text().split()

    def kill(self) -> tuple[str, float]:
        """Gives the call that was running, and the milliseconds from the kill to a new client's first result."""
        active = self.servers[-1]
        if self.has_standby:
            self.start(is_standby=True)
        with Connection(self.path) as connection:
            connection.greet()
            name = self.begin(connection, PATIENCE)
            wait_until("a call's start", lambda: name in self.ran())
            since = time.perf_counter()
            active.kill()
            active.wait()
        if not self.has_standby:
            self.start(is_standby=False)
        self.call(1, 0)
        return name, (time.perf_counter() - since) * 1000

    def check_log(self, killed: list[str]) -> str:
        records, torn = [], 0
        for line in (self.folder / "sandrill-audit.jsonl").read_text().splitlines():
            try:
                records.append(json.loads(line))
            except ValueError:
                torn += 1
        begun, ended = (Counter(it["task_id"] for it in records if it["stage"] == at) for at in ("begun", "ended"))
        ran, died = Counter(self.ran()), {it["task_id"] for it in records if it["rule"] == "serve.died"}
        assert set(ran.values()) == set(begun.values()) == set(ended.values()) == {1}, "a call ran or was logged twice"
        assert set(self.answered) <= set(ran) <= set(begun) <= set(ended), "the audit log lacks a call"
        assert set(killed) <= died and not died & set(self.answered), "a call's end is logged wrongly"
        assert torn <= len(killed), "more lines are torn than servers were killed"
        unread = len(set(self.sent) - set(ended))
        return f"{len(ended):,} logged once, {len(died)} as `serve.died`; {unread} never accepted; {torn} torn lines"

    def run(self, kills: int) -> str:
        try:
            self.start(is_standby=False)
            self.call(1, 0)
            with ThreadPoolExecutor(CLIENTS + 1) as pool:
                clients = [pool.submit(self.keep_calling) for _ in range(CLIENTS)]
                connections = pool.submit(self.keep_connecting)
                try:
                    killed, times = zip(*[self.kill() for _ in range(kills)])
                finally:
                    self.is_over.set()
            for client in clients:
                client.result()
            self.servers[-1].terminate()
            assert self.servers[-1].wait(PATIENCE) == 0
        finally:
            for server in self.servers:
                server.kill()
                server.wait()
        spread = f"median {statistics.median(times):.1f} ms, at most {max(times):.1f} ms (n={len(times)})"
        return f"{spread} | 0 of {connections.result():,} | {self.check_log(list(killed))}"


def main() -> None:
    kills = int(sys.argv[2]) if len(sys.argv) > 2 else 100
    print("| set-up | from SIGKILL to the first result | connections refused | calls |\n|---|---|---|---|")
    for name, is_activated, has_standby in [
        ("a standby", False, True),
        ("socket activation and a standby", True, True),
        ("socket activation alone", True, False),
    ]:
        with tempfile.TemporaryDirectory() as scratch:
            print(f"| {name} | {Trial(Path(scratch), is_activated, has_standby).run(kills)} |", flush=True)


main()
