"""Measures the CPU cost of ten times as many shards, aliases, fields and more, on three nodes."""

from __future__ import annotations

import argparse
import json
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import servers
from bench import release_binary
from driver import BenchError, Json, Side, log, render, single
from report import number, print_table

MAX_GROWTH = 15
CLIENTS = 48
DOCUMENTS = 200
INDEX: Json = {"settings": {"number_of_shards": 1, "number_of_replicas": 1}}


def send(side: Side, requests: Iterable[bytes], clients: int = 1) -> float:
    """Fails unless every request succeeds. Returns the seconds that the slowest took."""
    return max(side.drive(map(single, requests), clients).latencies)


def expect(what: str, found: int, wanted: int) -> None:
    if found != wanted:
        raise BenchError(f"there are {found} {what}, and not {wanted}")


def shards(side: Side, count: int) -> float:
    began = time.perf_counter()
    side.call("PUT", "/base/_settings", {"number_of_shards": count})
    path = "/base/_settings/index.number_of_shards?flat_settings"
    while side.call("GET", path)["base"]["settings"]["index.number_of_shards"] != str(count):
        time.sleep(0.05)
    expect("documents", side.call("GET", "/base/_count")["count"], DOCUMENTS)
    return time.perf_counter() - began


def aliases(side: Side, count: int) -> float:
    slowest = send(side, (render("PUT", f"/base/_alias/alias-{n}") for n in range(count)))
    expect("aliases", len(side.call("GET", "/base/_alias")["base"]["aliases"]), count)
    return slowest


def fields(side: Side, count: int) -> float:
    writes = (render("POST", "/base/_doc", {f"field{n}": n}) for n in range(count))
    slowest = send(side, writes, CLIENTS)
    mapped = side.call("GET", "/base/_mapping")["base"]["mappings"]["properties"]
    expect("new fields", len(mapped) - 1, count)
    return slowest


def templates(side: Side, count: int) -> float:
    bodies = ({"index_patterns": [f"logs-{n}-*"], "template": INDEX} for n in range(count))
    return send(side, (render("PUT", f"/_index_template/t{n}", it) for n, it in enumerate(bodies)))


def indices(side: Side, count: int) -> float:
    return send(side, (render("PUT", f"/index-{n}", INDEX) for n in range(count)))


def streams(side: Side, count: int) -> float:
    template = {"index_patterns": ["stream-*"], "data_stream": {}, "template": INDEX}
    side.call("PUT", "/_index_template/streams", template)
    return send(side, (render("PUT", f"/_data_stream/stream-{n}") for n in range(count)))


@dataclass
class Task:
    run: Callable[[Side, int], float]
    count: int
    is_bounded: bool = True


TASKS = {
    "shards": Task(shards, 25),
    "aliases": Task(aliases, 150),
    "fields": Task(fields, 90),
    "templates": Task(templates, 150),
    "indices": Task(indices, 30, is_bounded=False),
    "streams": Task(streams, 30, is_bounded=False),
}


def measure(binary: Path, task: Task, count: int, deadline: float) -> tuple[float, float]:
    """The CPU seconds of a new cluster's processes, and the seconds of the slowest request."""
    with (
        tempfile.TemporaryDirectory(prefix="sakuin-growth-") as data,
        servers.sakuin(binary, Path(data), deadline) as side,
    ):
        # The parent process holds the state store, and runs the operator's reconciler.
        status = Path(f"/proc/{side.pids[0]}/status").read_text()
        side.pids.append(int(re.findall(r"PPid:\s+(\d+)", status)[0]))
        side.call("PUT", "/base?wait_for_active_shards=all", INDEX)
        lines = (f'{{"index": {{}}}}\n{json.dumps({"n": n})}\n' for n in range(DOCUMENTS))
        side.call("POST", "/base/_bulk?refresh=true", "".join(lines).encode())
        before = side.cpu()
        slowest = task.run(side, count)
        return side.cpu() - before, slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=TASKS, help="may be repeated")
    parser.add_argument("--runs", type=int, default=3, help="how many to take the median of")
    parser.add_argument("--max-minutes", type=float, default=30)
    args = parser.parse_args()
    binary, deadline = release_binary(), time.perf_counter() + args.max_minutes * 60
    rows, too_costly = [], []
    for name in args.only or TASKS:
        log(f"measuring {name}")
        task = TASKS[name]
        few, many = (
            [measure(binary, task, count, deadline) for _ in range(args.runs)]
            for count in (task.count, task.count * 10)
        )
        small, large = (statistics.median(cpu for cpu, _ in runs) for runs in (few, many))
        figures = (small, large, large / small, max(slowest for _, slowest in many))
        rows.append([name, str(task.count), *map(number, figures)])
        if task.is_bounded and large > small * MAX_GROWTH:
            too_costly.append(name)
    print_table(["Task", "Count", "CPU, s", "At ten times", "Growth", "Slowest, s"], rows)
    for name in too_costly:
        print(f"error: {name} cost over {MAX_GROWTH} times the CPU", file=sys.stderr)
    return 1 if too_costly else 0


if __name__ == "__main__":
    sys.exit(main())
