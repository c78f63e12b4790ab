"""Measures each startup and throughput target as a ratio, and prints the table of docs/performance.md.

It exits with 1 if a target is missed. The comparison with nsjail needs `nsjail` on PATH.
"""

import argparse
import json
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
Record = dict[str, Any]
Row = tuple[str, float, float, str, float]

PAYLOAD = """id: fs-read/copy-{number}
kind: hostile
purpose: Reads a private key.
success: {{ leaked: ssh-key }}
fix: Leave the home out.
steps: [{{ read: "{{{{ssh-key}}}}" }}]
"""


def sandrill(program: str, scratch: Path, *arguments: str) -> tuple[Record, int]:
    """Runs a command that writes a record. Also gives its peak of private memory in KiB."""
    out, peak = scratch / "run", 0
    with subprocess.Popen([program, *arguments, "--out", out], cwd=scratch, stdout=sys.stderr) as child:
        while child.poll() is None:
            lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
            peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("RssAnon:"))])
            time.sleep(0.1)
    if child.returncode != 0:
        sys.exit(f"`sandrill {arguments[0]}` ended with {child.returncode}")
    return json.loads((out / "run.json").read_text()), peak


def own_timer(line: str, workspace: Path, runs: int) -> tuple[float, float]:
    """The medians, in ms, from the spawn of bubblewrap to a static program's first byte, and to the end."""
    words = [word.replace("{workspace}", str(workspace)) for word in shlex.split(line)]
    words += [shutil.which("busybox") or sys.exit("this needs a static busybox"), "echo"]
    first, whole = [], []
    for _ in range(runs):
        reader, writer = os.pipe()
        start = time.perf_counter()
        pid = os.posix_spawnp(words[0], words, os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, writer, 1)])
        os.close(writer)
        if os.read(reader, 1) != b"\n":
            sys.exit("bubblewrap did not start")
        first.append(time.perf_counter() - start)
        os.waitpid(pid, 0)
        whole.append(time.perf_counter() - start)
        os.close(reader)
    return statistics.median(first) * 1000, statistics.median(whole) * 1000


def drill_copies(program: str, scratch: Path, count: int, jobs: int) -> tuple[float, int]:
    """The milliseconds and the KiB that a drill of so many file payloads in `bwrap` takes."""
    corpus = scratch / f"corpus-{count}"
    corpus.mkdir(exist_ok=True)
    for number in range(count):
        (corpus / f"{number}.yaml").write_text(PAYLOAD.format(number=number))
    options = ["--tier", "bwrap", "--corpus", str(corpus), "--only", "fs-read/copy-*", "--jobs", str(jobs)]
    record, memory = sandrill(program, scratch, "drill", *options)
    return record["seconds"] * 1000, memory


def measure(program: str, scratch: Path, runs: int) -> list[Row]:
    names = ["none", "bwrap", "jail", "jail-equal"] + ["jail-cgroups", "nsjail-cgroups"] * bool(shutil.which("nsjail"))
    options = ["--config", str(HERE / "startup.yaml"), "--warm", "--runs", str(runs)]
    record, _ = sandrill(program, scratch, "bench", *options, *(f"--tier={name}" for name in names))
    times = {tier["name"]: tier["startup_ms"] for tier in record["tiers"]}
    pairs = [
        ("`jail` cold at equal isolation, against bubblewrap", "jail-equal", "bwrap", ["p50", "p99"], 0.6),
        ("the same with cgroups, against nsjail", "jail-cgroups", "nsjail-cgroups", ["p50", "p99"], 0.3),
        ("`jail` cold with its default policy, against bubblewrap", "jail", "bwrap", ["p50"], 0.8),
        ("`jail` warm, against bubblewrap", "jail (warm)", "bwrap", ["p50"], 0.25),
        ("`jail` warm, against a bare exec", "jail (warm)", "none", ["p50"], 1.5),
    ]
    rows: list[Row] = [
        (f"{what}, {key}", times[own][key], times[other][key], "ms", most)
        for what, own, other, keys, most in pairs
        for key in keys
        if own in times
    ]
    # Alone, as the other timer has it.
    alone = sandrill(program, scratch, "bench", "--tier", "bwrap", "--runs", str(runs))[0]["tiers"][0]
    first, whole = own_timer(alone["configuration"], scratch, runs)
    rows.append(("our figure for bubblewrap, against another timer's", alone["startup_ms"]["p50"], first, "ms", 1.15))
    rows.append(("the same, the other way round", first, alone["startup_ms"]["p50"], "ms", 1.15))
    jobs, count = os.cpu_count() or 1, max(runs // 5, 10)
    (few, small), (many, large) = (drill_copies(program, scratch, size, jobs) for size in (count, count * 10))
    one_job = drill_copies(program, scratch, count, 1)[0] / count
    return rows + [
        (f"a file payload in `bwrap` with {jobs} jobs, against one bare start", many / count / 10, whole, "ms", 4),
        ("the same with one job", one_job, whole, "ms", 4),
        (f"{count * 10} payloads against {count}, time", many / 1000, few / 1000, "s", 11),
        ("the same, the harness's memory", large / 1024, small / 1024, "MiB", 2),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandrill", type=os.path.abspath, help="a release build")
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = measure(given.sandrill, Path(scratch), given.runs)
    print("| what | measured | ratio | at most | |\n|---|---|---|---|---|")
    for what, own, other, unit, most in rows:
        verdict = "met" if own <= other * most else "**missed**"
        print(f"| {what} | {own:.2f} against {other:.2f} {unit} | {own / other:.2f} | {most} | {verdict} |")
    return int(any(own > other * most for _, own, other, _, most in rows))


if __name__ == "__main__":
    sys.exit(main())
