"""Loads the logs into 6 shards, and reshards them to 9 while a client writes."""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import servers
from bench import ROOT, release_binary
from driver import BenchError, Side
from loading import Corpus, load
from report import number, print_table

UNTHROTTLED = """apiVersion: sakuin.dev/v1alpha1
kind: SearchCluster
metadata: {name: sakuin}
spec: {copyMiBPerSecond: 0}
"""
AFTERWARDS_S = 2


def write_through_reshard(side: Side, index: str, corpus: Corpus) -> tuple[float, list[float]]:
    """The seconds until the new shards serve, and those that each write took."""
    began, took, latencies = time.perf_counter(), None, list[float]()
    side.call("PUT", f"/{index}/_settings", {"number_of_shards": 9})
    while took is None or time.perf_counter() < began + took + AFTERWARDS_S:
        side.check_time()
        document = corpus.sample[len(latencies) % len(corpus.sample)]
        sent = time.perf_counter()
        side.call("POST", f"/{index}/_doc", document, allow=201)
        latencies.append(time.perf_counter() - sent)
        if took is None and not side.call("GET", "/_cat/reshard?format=json"):
            took = time.perf_counter() - began
        time.sleep(0.005)
    return took, latencies


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=ROOT / "target/corpora", help="the corpora")
    args = parser.parse_args()
    corpus = Corpus(args.data, "logs", None)
    with tempfile.TemporaryDirectory(dir=args.data) as folder:
        manifest, deadline = Path(folder, "cluster.yaml"), time.perf_counter() + 1800
        manifest.write_text(UNTHROTTLED)
        data = Path(folder, "data")
        with servers.sakuin(release_binary(), data, deadline, manifest=manifest) as side:
            layout = argparse.Namespace(shards=6, replicas=1, clients=4)
            loading = len(corpus.ids) / load(side, corpus, layout, {"settle_s": 300})["docs_per_s"]
            index = side.index(corpus.name)
            took, latencies = write_through_reshard(side, index, corpus)
            side.call("POST", f"/{index}/_refresh")
            found = side.call("GET", f"/{index}/_count")
            if (found["count"], found["_shards"]["total"]) != (len(corpus.ids) + len(latencies), 9):
                raise BenchError(f"after {len(latencies)} more writes, the count is {found}")
    figures = {
        "Loading, s": loading,
        "Resharding, s": took,
        "Writes meanwhile": len(latencies),
        "Median write, ms": statistics.median(latencies) * 1e3,
        "Slowest write, ms": max(latencies) * 1e3,
    }
    print_table(["Measure", "Result"], ([key, number(it)] for key, it in figures.items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
