"""Measures what a payload costs in a tight container under Docker, as a ratio to a bare `docker run --rm`.

It exits with 1 if that is more than two.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

from targets import PAYLOAD, sandrill

FLAGS = "--rm --network none --cap-drop ALL --security-opt no-new-privileges --read-only --user 1000"
FEW, MANY, MOST = 2, 22, 2


def drill(program: str, scratch: Path, tier: list[str], count: int) -> float:
    """The milliseconds that so many file payloads take, one after the other, less their daemons' starts."""
    corpus = scratch / f"corpus-{count}"
    corpus.mkdir(exist_ok=True)
    for number in range(count):
        (corpus / f"{number}.yaml").write_text(PAYLOAD.format(number=number))
    options = ["--corpus", str(corpus), "--only", "fs-read/copy-*", "--jobs", "1"]
    record, _ = sandrill(program, scratch, "drill", *options, *tier)
    lines = [line for result in record["results"] for line in result["trace"]]
    starts = [int(line.split()[-2]) for line in lines if line.startswith("server: ")]
    print(f"a daemon starts in {statistics.median(starts)} ms", file=sys.stderr)
    return float(record["seconds"] * 1000 - sum(starts))


def measure(program: str, scratch: Path, tier: list[str]) -> tuple[float, float]:
    """A payload's cost, and a bare run's. What a drill does only once drops out of the difference."""
    cost = (drill(program, scratch, tier, MANY) - drill(program, scratch, tier, FEW)) / (MANY - FEW)
    record, _ = sandrill(program, scratch, "bench", "--runs", str(MANY), *tier)
    return cost, record["tiers"][0]["startup_ms"]["p50"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sandrill", type=os.path.abspath, help="a release build")
    parser.add_argument("image", type=os.path.abspath, help="an archive or a root folder")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    tier = ["--engine", "docker", "--image", given.image, f"--docker-run={FLAGS} tool"]
    with tempfile.TemporaryDirectory() as scratch:
        drill(given.sandrill, Path(scratch), tier, 1)  # Unpacks the image.
        rounds = [measure(given.sandrill, Path(scratch), tier) for _ in range(given.rounds)]
    for cost, bare in rounds:
        print(f"{cost:.0f} against {bare:.0f} ms: {cost / bare:.2f}")
    return int(statistics.median(cost / bare for cost, bare in rounds) > MOST)


if __name__ == "__main__":
    sys.exit(main())
