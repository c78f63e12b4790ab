"""python3 ci/bench/detections.py BINARY RUN: times the join of 100,000 alerts to a copy of a drill's run.

The alerts are spread over the run's attempts, and every hundredth line is cut short. It fails if a line is miscounted.
"""

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ALERTS = 100_000
DAMAGED = ALERTS // 100


def alert(arena: dict[str, Any], number: int) -> str:
    cgroups = " ".join(f"{name}=/drill/{arena.get('cgroup', '')}" for name in ["cpuset", "cpu", "blkio", "memory"])
    pids = {"proc.pid": 4_000_000 + number, "proc.ppid": arena.get("pid")}
    fields = {"thread.cgroups": cgroups, **pids, "proc.name": "probe"}
    rule, when = f"Rule {number % 20}", arena["calls"]["started"]
    output = f"{when}: Warning {rule} {' '.join(f'{name}={value}' for name, value in fields.items())}"
    line = {"hostname": arena["host"], "output": output, "output_fields": fields, "rule": rule, "time": when}
    return json.dumps(line)


def main(program: str, original: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run, alerts = Path(shutil.copytree(original, Path(scratch, "run"))), Path(scratch, "alerts.jsonl")
        results = json.loads((run / "run.json").read_text())["results"]
        arenas = [arena for result in results for arena in result.get("arenas", [])]
        attempts = [arena for arena in arenas if arena["role"] == "attempt" and "calls" in arena]
        with alerts.open("w") as file:
            for number, arena in zip(range(ALERTS), itertools.cycle(attempts), strict=False):
                line = alert(arena, number)
                print(f"{line[:80]}\n{line}" if number % 100 == 0 else line, file=file)
        began = time.perf_counter()
        subprocess.run([program, "detections", run, "--falco", alerts], check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - began
        counts = json.loads((run / "run.json").read_text())["detections"]["counts"]
        if (counts["matched"], counts["damaged"]) != (ALERTS, DAMAGED):
            sys.exit(f"the counts are wrong: {counts}")
        megabytes = alerts.stat().st_size / 1e6
        print(f"{ALERTS} alerts in {megabytes:.0f} MB, joined to {len(results)} results in {seconds:.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
