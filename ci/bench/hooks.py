"""Measures what the runtime hooks add to Python's start, and what Rego costs. It prints the tables of docs/rules.md.

Jails with and without rules stay up, and take turns at starting `python3 -c pass` from a shell. So the time leaves out
the harness's own start, and includes the question about the exec. It exits with 1 if a target is missed.

For Rego, one jail has examples/rules.yaml and one examples/rules.rego, and they take turns at an act that is
asked about.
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
MOST_FOR_REGO = 2.0
LIMITS = "limits: { wall_time: 1h, cpu_time: 1h }\n"
# For each line that it reads, it prints when the command began and ended.
TIMER = 'while read -r _; do began=$EPOCHREALTIME; "$@" || exit; echo "$began $EPOCHREALTIME"; done'
# The same for opening a file in a running Python. That is little but the question, so Rego's share is largest here.
OPEN_TIMER = """import os, sys, time
for _ in sys.stdin:
    began = time.perf_counter()
    for _ in range(20):
        os.close(os.open("/usr/bin/env", os.O_RDONLY))
    print(0, (time.perf_counter() - began) / 20, flush=True)
"""


def one_turn(jail: "subprocess.Popen[str]") -> float:
    assert jail.stdin and jail.stdout
    print(file=jail.stdin, flush=True)
    began, ended = map(float, jail.stdout.readline().split() or sys.exit("the timed command failed"))
    return (ended - began) * 1000


def measure(program: str, timer: list[str], policies: list[Path | None], scratch: Path, runs: int) -> list[float]:
    """The median in ms under each policy."""
    with contextlib.ExitStack() as stack:
        jails = []
        for policy in policies:
            rules = [f"--policy={policy}"] if policy else []
            argv = [program, "run", "--policy", "limits.yaml", *rules, "--", *timer]
            jail = subprocess.Popen(argv, cwd=scratch, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
            jails.append(stack.enter_context(jail))
        times: list[list[float]] = [[] for _ in jails]
        for turn in range(runs):
            # No jail always follows the same other.
            for index in sorted(range(len(jails)), reverse=turn % 2 == 1):
                times[index].append(one_turn(jails[index]))
        return [statistics.median(own) for own in times]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandrill", type=os.path.abspath, help="a release build")
    parser.add_argument("--runs", type=int, default=500)
    given = parser.parse_args()
    yaml, rego = (HERE.parent.parent / "examples" / name for name in ["rules.yaml", "rules.rego"])
    shell, python = ["bash", "-c", TIMER, "-"], "env/bin/python3"
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "limits.yaml").write_text(LIMITS)
        (scratch / "no-files.yaml").write_text(yaml.read_text().partition("  - id: no-keys")[0])
        # An empty environment loads none of the host's `.pth` files, which would make the hooks' share look smaller.
        subprocess.run(["/usr/bin/python3", "-m", "venv", "--without-pip", scratch / "env"], check=True)

        def medians(timer: list[str], *policies: Path | None) -> list[float]:
            return measure(given.sandrill, timer, list(policies), scratch, given.runs)

        bare, hooked, with_files = medians([*shell, python, "-c", "pass"], None, scratch / "no-files.yaml", yaml)
        acts = {
            "starting Python": medians([*shell, python, "-c", "pass"], yaml, rego),
            "starting `true`": medians([*shell, "/bin/true"], yaml, rego),
            "opening a file in Python": medians([python, "-c", OPEN_TIMER], yaml, rego),
        }
    is_met = hooked <= bare * MOST
    print("| rules | Python's start | ratio | at most | |\n|---|---|---|---|---|")
    for what, own, target in [
        ("about programs and connections", hooked, f"{MOST} | {'met' if is_met else '**missed**'}"),
        ("those, and one about files", with_files, " | "),
    ]:
        print(f"| {what} | {own:.2f} against {bare:.2f} ms | {own / bare:.2f} | {target} |")
    print("\n| act | Rego against YAML | ratio | at most | |\n|---|---|---|---|---|")
    for what, (in_yaml, in_rego) in acts.items():
        ratio = in_rego / in_yaml
        is_met &= ratio <= MOST_FOR_REGO
        verdict = "met" if ratio <= MOST_FOR_REGO else "**missed**"
        print(f"| {what} | {in_rego:.3f} against {in_yaml:.3f} ms | {ratio:.2f} | {MOST_FOR_REGO} | {verdict} |")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
