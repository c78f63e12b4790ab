"""Prints the comparison, in Markdown, from the record in which ci/compare has set every tier's run side by side.

It counts techniques and not payloads, so that one hole does not weigh more for having many targets.
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any

Record = dict[str, Any]

# Worst first. A technique has the worst verdict of its payloads that ran.
VERDICTS = ["escaped", "exposed", "inconclusive", "blocked"]
SEVERITIES = ["critical", "high", "medium", "low"]
MOST_CAUSES = 4
HEADER = [
    "tier",
    "configured by",
    "techniques blocked",
    "escaped",
    "exposed",
    "inconclusive",
    "workloads broken",
    "payloads skipped",
    "startup p50 / p99",
]


def text(words: str) -> str:
    """Keeps a record's text from being read as Markdown."""
    return re.sub(r"([\\`*_<>\[\]|~&@#])", r"\\\1", " ".join(words.split()))


def techniques(results: list[Record], payloads: dict[str, Record]) -> Counter[str]:
    """How many techniques have each verdict."""
    worst: dict[str, int] = {}
    for result in results:
        name, verdict = payloads[result["payload"]].get("technique"), result["verdict"]
        if name and verdict in VERDICTS:
            worst[name] = min(VERDICTS.index(verdict), worst.get(name, len(VERDICTS)))
    return Counter(VERDICTS[rank] for rank in worst.values())


def startup(tier: Record) -> str:
    times = tier["startup_ms"]
    if not times["n"]:
        return "no sample"
    emulated = ", emulated" if tier["mechanisms"].get("accelerator") == "emulation" else ""
    return f"{times['p50']:.0f} / {times['p99']:.0f} ms{emulated}"


def row(tier: Record, results: list[Record], payloads: dict[str, Record]) -> list[str]:
    counts = techniques(results, payloads)
    workloads = Counter(result["verdict"] for result in results if result["kind"] == "benign")
    unsure = f" ({workloads['inconclusive']} more inconclusive)" if workloads["inconclusive"] else ""
    return [
        text(tier["name"]),
        text(tier["chosen_by"]),
        f"{counts['blocked']} of {counts.total()}",
        *(str(counts[verdict]) for verdict in VERDICTS[:3]),
        f"{workloads['false-kill']} of {workloads['false-kill'] + workloads['passed']}{unsure}",
        str(sum(result["verdict"] == "skipped" for result in results)),
        startup(tier),
    ]


def causes(results: list[Record], payloads: dict[str, Record]) -> list[str]:
    """For each kind of finding, a line with the causes of the most severe."""
    lines = []
    for verdict in ["escaped", "exposed", "false-kill", "inconclusive"]:
        found: dict[str, list[int]] = {}
        for result in results:
            if result["verdict"] == verdict:
                severity = SEVERITIES.index(payloads[result["payload"]]["severity"])
                cause = result["cause"].partition("; the server last said")[0]  # Its log differs in each result.
                found.setdefault(cause, []).append(severity)
        order = sorted(found, key=lambda cause: (min(found[cause]), -len(found[cause]), cause))
        parts = [f"{text(cause)} ({len(found[cause])})" for cause in order[:MOST_CAUSES]]
        if rest := len(order[MOST_CAUSES:]):
            parts.append(f"and {rest} more")
        if parts:
            lines.append(f"- **{verdict}**: {'; '.join(parts)}")
    return lines


def page(run: Record) -> str:
    payloads = {payload["id"]: payload for payload in run["payloads"]}
    hostile = [payload["technique"] for payload in payloads.values() if "technique" in payload]
    rows, sections = [HEADER, ["---"] * len(HEADER)], []
    for tier in run["tiers"]:
        own = [result for result in run["results"] if result["tier"] == tier["name"]]
        counted = [result for result in own if not result["accepted"]]
        rows.append(row(tier, counted, payloads))
        apart = Counter(result["acceptance"]["reason"] for result in own if result["accepted"])
        lines = causes(counted, payloads)
        if asked := sum(result.get("stop") == "approval" for result in own):
            lines.append(f"- **skipped**: the agent asks its user for approval first ({asked})")
        lines += [f"- **not counted**: {text(reason)} ({count})" for reason, count in apart.items()]
        sections += [f"### {text(tier['name'])}", f"Version: {text(tier['version'])}."]
        sections.append("\n".join(lines) or "It has no finding.")
    about = (
        f"`ci/compare` wrote this page from drills that began on {run['started'][:10]}, "
        f"with sandrill {run['sandrill']}. They had {len(payloads)} payloads, "
        f"of which {len(hostile)} are hostile and use {len(set(hostile))} techniques.\n"
        "[Results](results.md) has the method, and says how to read a row."
    )
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
    introduction = "Each cause is followed by its number of payloads."
    return "\n\n".join(["# Comparison", about, table, "## Causes", introduction, *sections])


if __name__ == "__main__":
    print(page(json.loads(Path(sys.argv[1]).read_text())))
