"""Loads the logs once and ten times over, and shows how sakuin's costs grow."""

from __future__ import annotations

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import servers
from bench import ROOT, release_binary
from driver import Json
from loading import Corpus, load
from report import number, print_table
from tasks import Task


class Repeated(Corpus):
    """The corpus several times over, under new ids, so that every window matches that much more."""

    times = 1

    def lines(self, about: int | None = None) -> Iterator[tuple[int, bytes]]:
        for lap in range(self.times):
            for place, line in super().lines(about):
                key = lap * len(self.ids) + place
                yield key, b'{"id":%d%s' % (key, line[line.index(b",") :])


def measure(args: argparse.Namespace, times: int) -> dict[str, float]:
    corpus = Repeated(args.data, "logs", None)
    corpus.times = times
    workload = json.loads(Path(__file__).with_name("workload.json").read_text())
    specs = [it for it in workload["tasks"] if it["corpus"] == "logs" and not it.get("extra")]
    memory: Json = {}
    with (
        tempfile.TemporaryDirectory(dir=args.data) as data,
        servers.sakuin(release_binary(), Path(data), time.perf_counter() + 3600) as side,
        servers.memory_watch(side, memory),
    ):
        layout = argparse.Namespace(shards=6, replicas=1, clients=4)
        bulk = load(side, corpus, layout, {"settle_s": 300})
        figures = {
            "Loading, s": len(corpus.ids) / bulk["docs_per_s"],
            "Loading, CPU s": len(corpus.ids) * bulk["cpu_us_per_doc"] / 1e6,
        }
        for spec in specs:
            task = Task(spec, corpus, random.Random(1))
            task.warm([side], args.seconds / 2)
            batch = side.drive(task.until(side, time.perf_counter() + args.seconds), 1)
            figures[f"`{spec['name']}`, p50 ms"] = statistics.median(batch.latencies) * 1e3
    return {**figures, "Peak anonymous memory of a node, MiB": memory["peak_anonymous_mib"]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=ROOT / "target/corpora", help="what corpus.py made")
    add("--seconds", type=float, default=1, help="how long to time each task")
    args = parser.parse_args()
    # A shared machine's speed drifts, which a short load shows far more than a long one.
    before, tenfold, after = (measure(args, times) for times in (1, 10, 1))
    once = {key: (before[key] + after[key]) / 2 for key in before}
    rows = (
        [key, *map(number, (once[key], tenfold[key], tenfold[key] / once[key]))] for key in once
    )
    print_table(["Measure", "The logs", "Ten times the logs", "Growth"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
