"""Measures how searches scale. Each measurement starts its own servers, and prints a table."""

from __future__ import annotations

import argparse
import contextlib
import json
import statistics
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import paused
import servers
from bench import ROOT, release_binary
from driver import BenchError, Json, Side, render, single
from loading import Corpus, load
from plot import Panel, draw
from report import print_table

NEWEST_FIRST = {"sort": [{"@timestamp": "desc"}, {"id": "asc"}]}
DEPTHS = {
    "depth_0": 0,
    "depth_1k": 1_000,
    "depth_10k": 10_000,
    "depth_100k": 100_000,
    "depth_1m": 1_000_000,
}
PAGE = 10
NODE_COUNTS = (1, 2, 3, 4, 6, 9, 12)
PROJECTED_NODES = 100
SEARCHES: dict[str, Json] = {
    "top 10": NEWEST_FIRST,
    "terms aggregation": {"size": 0, "aggs": {"countries": {"terms": {"field": "country"}}}},
    "from 100,000": {**NEWEST_FIRST, "from": 100_000},
}


def path(side: Side) -> str:
    return f"/{side.index('logs')}/_search?request_cache=false"


def received(side: Side, body: Json) -> Json:
    return side.call("POST", path(side), {**body, "profile": True})["profile"]["coordinator"]


def repeat(side: Side, body: Json, seconds: float) -> list[float]:
    """Sends one search after another for so long, and at least five. Returns their latencies."""
    request, end = render("POST", path(side), body), time.perf_counter() + seconds

    def requests() -> Iterator[bytes]:
        yield from [request] * 5
        while time.perf_counter() < end:
            yield request

    return side.drive(map(single, requests()), 1).latencies


def fill(side: Side, args: argparse.Namespace, shards: int, replicas: int) -> None:
    layout = argparse.Namespace(shards=shards, replicas=replicas, clients=2)
    load(side, args.corpus, layout, {"settle_s": 300})


@contextlib.contextmanager
def loaded_sakuin(
    args: argparse.Namespace, nodes: int, shards: int, replicas: int
) -> Iterator[Side]:
    with (
        tempfile.TemporaryDirectory(prefix="sakuin-scaling-", dir="/var/tmp") as data,
        servers.sakuin(args.binary, Path(data), args.deadline, nodes) as side,
    ):
        fill(side, args, shards, replicas)
        yield side


def depth(args: argparse.Namespace) -> None:
    pages = [{**NEWEST_FIRST, "from": start, "size": PAGE} for start in DEPTHS.values()]
    with loaded_sakuin(args, nodes=3, shards=6, replicas=1) as side:
        profiles = [received(side, page) for page in pages]
        copies = side.call("GET", "/_cat/shards?format=json")
    sizes = [int(copy["docs"]) for copy in copies if copy["prirep"] == "p"]
    ends = [start + PAGE for start in DEPTHS.values()]
    keys = {
        "sakuin": [profile["keys_received"] for profile in profiles],
        "from + size a shard": [sum(min(size, end) for size in sizes) for end in ends],
    }
    columns = {f"Keys, {name}": [f"{key:,}" for key in counts] for name, counts in keys.items()}
    columns["Bytes, sakuin"] = [f"{profile['bytes_received']:,}" for profile in profiles]
    panels = [Panel("Keys sent to the coordinator", keys)]
    if args.times:
        tasks = json.loads(args.times.read_text())["tasks"]
        sides = {"sakuin": "a", "OpenSearch": "b"}
        times = {name: [tasks[it][key]["p50_ms"] for it in DEPTHS] for name, key in sides.items()}
        columns |= {f"ms, {name}": [f"{ms:,.2f}" for ms in each] for name, each in times.items()}
        panels.append(Panel("Median latency, ms", times))
    labels = [f"{start:,}" for start in DEPTHS.values()]
    print_table(["`from`", *columns], zip(labels, *columns.values(), strict=True))
    if args.plot:
        args.plot.write_text(draw("from + size", ends, panels))


def pause(args: argparse.Namespace) -> None:
    week = {"range": {"@timestamp": {"gte": "2025-01-08", "lt": "2025-01-15"}}}
    rows = []
    with loaded_sakuin(args, nodes=3, shards=6, replicas=1) as side:
        body = {**NEWEST_FIRST, "query": week}
        repeat(side, body, 1)
        for victim in (None, 0, 1, 2):
            latencies = paused.measure(side, render("POST", path(side), body), victim, args.seconds)
            cuts = statistics.quantiles(latencies, n=100, method="inclusive")
            figures = [f"{seconds * 1e3:.1f}" for seconds in (cuts[49], cuts[98], max(latencies))]
            rows.append([str(victim).lower(), f"{len(latencies):,}", *figures])
    print_table(["Paused node", "Searches", "p50, ms", "p99, ms", "Slowest, ms"], rows)


def cost(side: Side, body: Json, args: argparse.Namespace) -> dict[str, float]:
    """What one search costs the node that coordinates it, and each other node on average."""
    figures = {"Bytes received": float(received(side, body)["bytes_received"])}
    (local,) = side.call("GET", "/_nodes/_local")["nodes"].values()
    coordinator = Side(side.name, side.address, [local["process"]["id"]], [], side.deadline)
    repeat(side, body, args.seconds / 4)
    own, everyone = coordinator.cpu(), side.cpu()
    count = len(repeat(side, body, args.seconds))
    own, everyone = coordinator.cpu() - own, side.cpu() - everyone
    figures["Coordinator CPU, µs"] = own / count * 1e6
    if len(side.pids) > 1:
        figures["CPU of each other node, µs"] = (
            (everyone - own) / (len(side.pids) - 1) / count * 1e6
        )
    return figures


def project(costs: dict[int, dict[str, float]]) -> dict[str, float]:
    """Fits a + b·n to bytes and to coordinating, and a + b/n to a node's share of the search."""
    several = {nodes: figures for nodes, figures in costs.items() if nodes > 1}

    def fit(inputs: Iterable[float], outputs: Iterable[float], at: float) -> float:
        slope, intercept = statistics.linear_regression(list(inputs), list(outputs))
        return intercept + slope * at

    def column(name: str) -> list[float]:
        return [figures[name] for figures in several.values() if name in figures]

    projected = {"Bytes received": fit(several, column("Bytes received"), PROJECTED_NODES)}
    if others := column("CPU of each other node, µs"):
        share = max(0.0, fit((1 / nodes for nodes in several), others, 1 / PROJECTED_NODES))
        extra = (
            own - other for own, other in zip(column("Coordinator CPU, µs"), others, strict=True)
        )
        projected["Coordinator CPU, µs"] = share + fit(several, extra, PROJECTED_NODES)
        projected["CPU of each other node, µs"] = share
    return projected


def nodes(args: argparse.Namespace) -> None:
    costs: dict[str, dict[int, dict[str, float]]] = {name: {} for name in SEARCHES}
    for count in NODE_COUNTS:
        with loaded_sakuin(args, nodes=count, shards=count, replicas=0) as side:
            for name, body in SEARCHES.items():
                costs[name][count] = cost(side, body, args)
    rows: list[list[str]] = []
    for name, by_count in costs.items():
        for measure, projected in project(by_count).items():
            measured = (
                f"{each[measure]:,.0f}" if measure in each else "" for each in by_count.values()
            )
            rows.append([name, measure, *measured, f"*{projected:,.0f}*"])
    print_table(
        ["Search", "Nodes", *map(str, NODE_COUNTS), f"*{PROJECTED_NODES}, projected*"], rows
    )


def main() -> int:
    measurements = {"depth": depth, "pause": pause, "nodes": nodes}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("measurement", choices=measurements)
    add("--data", type=Path, default=ROOT / "target/corpora", help="what corpus.py made")
    add("--docs", type=int, help="load about so many of the logs (default: all)")
    add("--seconds", type=float, default=5, help="how long to time each search")
    add("--times", type=Path, help="for `depth`: what `run --extra --json` wrote")
    add("--plot", type=Path, help="where `depth` writes its SVG")
    add("--max-minutes", type=float, default=60)
    args = parser.parse_args()
    args.binary = release_binary()
    args.deadline = time.perf_counter() + args.max_minutes * 60
    try:
        args.corpus = Corpus(args.data, "logs", args.docs)
        measurements[args.measurement](args)
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
