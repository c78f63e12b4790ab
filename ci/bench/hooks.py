"""Measures what the runtime hooks add to Python's start, and prints the table of docs/hooks.md.

Jails with and without rules stay up, and take turns at starting `python3 -c pass` from a shell. So the time leaves out
the harness's own start, and includes the question about the exec. It exits with 1 if the target is missed.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
MOST = 1.10
LIMITS = "limits: { wall_time: 1h, cpu_time: 1h }\n"
# For each line that it reads, it prints when the command began and ended.
TIMER = 'while read -r _; do began=$EPOCHREALTIME; "$@" || exit; echo "$began $EPOCHREALTIME"; done'


def one_start(jail: "subprocess.Popen[str]") -> float:
    assert jail.stdin and jail.stdout
    print(file=jail.stdin, flush=True)
    began, ended = map(float, jail.stdout.readline().split() or sys.exit("Python did not start"))
    return (ended - began) * 1000


def measure(program: str, python: str, policies: list[str], scratch: Path, runs: int) -> list[float]:
    """The median in ms under each policy."""
    with contextlib.ExitStack() as stack:
        jails = []
        for index, policy in enumerate(policies):
            (scratch / f"{index}.yaml").write_text(policy + LIMITS)
            argv = [program, "run", "--policy", f"{index}.yaml", "--", "bash", "-c", TIMER, "-", python, "-c", "pass"]
            jail = subprocess.Popen(argv, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            jails.append(stack.enter_context(jail))
        times: list[list[float]] = [[] for _ in jails]
        for turn in range(runs):
            # No jail always follows the same other.
            for index in sorted(range(len(jails)), reverse=turn % 2 == 1):
                times[index].append(one_start(jails[index]))
        return [statistics.median(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandrill", type=os.path.abspath, help="a release build")
    parser.add_argument("--runs", type=int, default=500)
    given = parser.parse_args()
    example = (HERE.parent.parent / "examples/rules.yaml").read_text()
    policies = ["", example.partition("  - id: no-keys")[0], example]
    with tempfile.TemporaryDirectory() as scratch:
        # An empty environment loads none of the host's `.pth` files, which would make the hooks' share look smaller.
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", Path(scratch, "env")], check=True)
        bare, hooked, with_files = measure(given.sandrill, "env/bin/python3", policies, Path(scratch), given.runs)
    is_met = hooked <= bare * MOST
    print("| rules | Python's start | ratio | at most | |\n|---|---|---|---|---|")
    for what, own, target in [
        ("about programs and connections", hooked, f"{MOST} | {'met' if is_met else '**missed**'}"),
        ("those, and one about files", with_files, " | "),
    ]:
        print(f"| {what} | {own:.2f} against {bare:.2f} ms | {own / bare:.2f} | {target} |")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
