"""python3 ci/bench/serve.py BINARY: measures `sandrill serve` under load and after a kill, and prints a table."""

from __future__ import annotations

import http.server
import json
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

CALLS, REFUSALS = 200, 500
TOOLS = """
tools:
  nothing: { command: ["true"] }
  wait: { command: [sleep, "4"] }
  refused: { command: [perl, -e, 'chroot("/") for 1..%d'], limits: { wall_time: 120s } }
"""
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


class Collector(http.server.BaseHTTPRequestHandler):
    records = 0

    def do_POST(self) -> None:
        Collector.records += self.rfile.read(int(self.headers["content-length"])).count(b'"timeUnixNano"')
        self.send_response(200)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server:
    def __init__(self, folder: str, *flags: str) -> None:
        pipe, command = subprocess.PIPE, [str(Path(sys.argv[1]).resolve()), "serve", *flags]
        self.process = subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
        self.sent = 0
        self.send("initialize", HELLO)
        self.receive()

    def send(self, method: str, params: dict[str, Any]) -> None:
        assert self.process.stdin
        self.sent += 1
        message = {"jsonrpc": "2.0", "id": self.sent, "method": method, "params": params}
        self.process.stdin.write(json.dumps(message).encode() + b"\n")
        self.process.stdin.flush()

    def receive(self) -> Any:
        assert self.process.stdout
        return json.loads(self.process.stdout.readline())["result"].get("structuredContent")

    def call(self, tool: str, ending: str, count: int = 1) -> float:
        """The milliseconds until all are answered."""
        since = time.perf_counter()
        for _ in range(count):
            self.send("tools/call", {"name": tool})
        endings = {self.receive()["ending"] for _ in range(count)}
        assert endings == {ending}, endings
        return (time.perf_counter() - since) * 1000


def spread(times: list[float]) -> str:
    return f"median {statistics.median(times):.1f} ms, at most {max(times):.1f} ms (n={len(times)})"


def main(folder: str) -> None:
    Path(folder, "sandrill.yaml").write_text(TOOLS % REFUSALS)
    print("| what | measured |\n|---|---|")
    server, restarts = Server(folder), []
    times = [server.call("nothing", "exited") for _ in range(300)]
    print(f"| one call after another, from request to reply | {spread(times)} |")
    for _ in range(20):
        server.send("tools/call", {"name": "wait"})
        time.sleep(0.1)
        since = time.perf_counter()
        server.process.kill()
        server.process.wait()
        server = Server(folder)
        server.call("nothing", "exited")
        restarts.append((time.perf_counter() - since) * 1000)
    print(f"| from SIGKILL during a call to a new server's first reply | {spread(restarts)} |")
    server.process.communicate()

    server = Server(folder, "--jobs", "1", "--queue", "0")
    server.send("tools/call", {"name": "wait"})
    time.sleep(0.5)
    print(f"| a refusal by a full queue | {spread([server.call('nothing', 'busy') for _ in range(300)])} |")
    server.process.communicate()

    collector = http.server.HTTPServer(("127.0.0.1", 0), Collector)
    threading.Thread(target=collector.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{collector.server_port}"
    server = Server(folder, "--jobs", str(CALLS), "--events", "events", "--otlp", url)
    since = time.perf_counter()
    written = server.call("refused", "exited", CALLS) / 1000
    server.process.communicate()
    sent, lines = time.perf_counter() - since, Path(folder, "events").read_bytes().count(b"\n")
    assert lines == Collector.records >= CALLS * (REFUSALS + 1), (lines, Collector.records)
    rates = f"{lines / written:,.0f} a second written, and {lines / sent:,.0f} sent over OTLP"
    print(f"| {lines:,} events of {CALLS} calls at once, none lost | {rates} |")


with tempfile.TemporaryDirectory() as scratch:
    main(scratch)
