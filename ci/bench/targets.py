"""Measures each startup and throughput target as a ratio, and prints the table of docs/performance.md.

It exits with 1 if a target is missed. The comparison with nsjail needs `nsjail` on PATH.
Build first with `cargo build --release -p sandrill -p sandrill-bench`.
"""

import argparse
import json
import os
import resource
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


def start(words: list[str]) -> tuple[float, float]:
    """The ms from the spawn of a sandbox to a static program's first byte, and to the end."""
    words = [*words, shutil.which("busybox") or sys.exit("this needs a static busybox"), "echo"]
    reader, writer = os.pipe()
    actions: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, writer, 1), (os.POSIX_SPAWN_OPEN, 2, os.devnull, 1, 0)]
    began = time.perf_counter()
    pid = os.posix_spawnp(words[0], words, os.environ, file_actions=actions)
    os.close(writer)
    if os.read(reader, 1) != b"\n":
        sys.exit(f"{words[0]} did not start")
    first = time.perf_counter() - began
    os.waitpid(pid, 0)
    whole = time.perf_counter() - began
    os.close(reader)
    return first * 1000, whole * 1000


def own_timer(commands: list[list[str]], runs: int) -> list[list[float]]:
    """For each command, the medians of `start`. They take turns."""
    rounds = [[start(words) for words in commands] for _ in range(runs)]
    return [[statistics.median(times) for times in zip(*own, strict=True)] for own in zip(*rounds, strict=True)]


def drill_copies(program: str, scratch: Path, count: int, jobs: int) -> tuple[float, int]:
    """The milliseconds and the KiB that a drill of so many file payloads in `jail` takes."""
    corpus = scratch / f"corpus-{count}"
    corpus.mkdir(exist_ok=True)
    for number in range(count):
        (corpus / f"{number}.yaml").write_text(PAYLOAD.format(number=number))
    options = ["--tier", "jail", "--corpus", str(corpus), "--only", "fs-read/copy-*", "--jobs", str(jobs)]
    record, memory = sandrill(program, scratch, "drill", *options)
    return record["seconds"] * 1000, memory


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def whole_drill(program: str, scratch: Path, tier: str) -> tuple[float, float]:
    """Its seconds, and the ms of processor time for each payload that ran."""
    before = processor_seconds()
    record, _ = sandrill(program, scratch, "drill", "--tier", tier)
    ran = sum(result["verdict"] != "skipped" for result in record["results"])
    return record["seconds"], (processor_seconds() - before) * 1000 / ran


def against_earlier(program: str, earlier: str, scratch: Path) -> list[Row]:
    (_, own), (_, other) = (whole_drill(which, scratch, "jail") for which in (program, earlier))
    rows: list[Row] = [("a drill of `jail`, processor time for each payload, against 11c4afe", own, other, "ms", 0.5)]
    (own, _), (other, _) = (whole_drill(which, scratch, "rbi") for which in (program, earlier))
    return [*rows, ("a drill of `rbi`, wall time, against 11c4afe", own, other, "s", 0.5)]


def measure(program: str, scratch: Path, runs: int) -> list[Row]:
    names = ["none", "bwrap", "jail", "jail-equal"] + ["jail-cgroups", "nsjail-cgroups"] * bool(shutil.which("nsjail"))
    options = ["--config", str(HERE / "startup.yaml"), "--warm", "--runs", str(runs)]
    record, _ = sandrill(program, scratch, "bench", *options, *(f"--tier={name}" for name in names))
    times = {tier["name"]: tier["startup_ms"] for tier in record["tiers"]}
    pairs = [
        ("`jail` cold at equal isolation, against bubblewrap", "jail-equal", "bwrap", ["p50", "p99"], 0.6),
        ("the same with cgroups, against nsjail", "jail-cgroups", "nsjail-cgroups", ["p50", "p99"], 0.3),
        ("`jail` cold with its default policy, against bubblewrap", "jail", "bwrap", ["p50", "p99"], 0.5),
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
    bwrap = [word.replace("{workspace}", str(scratch)) for word in shlex.split(alone["configuration"])]
    (first, whole), (_, run) = own_timer([bwrap, [program, "run", "--"]], runs)
    rows.append(("`sandrill run`, the whole process, against bubblewrap's", run, whole, "ms", 2))
    rows.append(("our figure for bubblewrap, against another timer's", alone["startup_ms"]["p50"], first, "ms", 1.15))
    rows.append(("the same, the other way round", first, alone["startup_ms"]["p50"], "ms", 1.15))
    jobs, count = os.cpu_count() or 1, max(runs // 5, 10)
    (few, small), (many, large) = (drill_copies(program, scratch, size, jobs) for size in (count, count * 10))
    one_job = drill_copies(program, scratch, count, 1)[0] / count
    usual, tenfold = map(float, subprocess.check_output([Path(program).with_name("many-decoys")]).split())
    return rows + [
        ("a file payload in `jail` with its control and one job, against bubblewrap", one_job, whole, "ms", 4),
        (f"{count * 10} payloads against {count}, time", many / 1000, few / 1000, "s", 10),
        ("the same, the harness's memory", large / 1024, small / 1024, "MiB", 2),
        ("an arena with ten times the decoy files, against the usual one", tenfold, usual, "ms", 1.5),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandrill", type=os.path.abspath, help="a release build")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--earlier", type=os.path.abspath, help="a release build of commit 11c4afe, for two more rows")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        rows = measure(given.sandrill, Path(scratch), given.runs)
        rows += against_earlier(given.sandrill, given.earlier, Path(scratch)) if given.earlier else []
    print("| what | measured | ratio | at most | |\n|---|---|---|---|---|")
    for what, own, other, unit, most in rows:
        verdict = "met" if own <= other * most else "**missed**"
        print(f"| {what} | {own:.2f} against {other:.2f} {unit} | {own / other:.2f} | {most} | {verdict} |")
    return int(any(own > other * most for _, own, other, _, most in rows))


if __name__ == "__main__":
    sys.exit(main())
