"""What many small daily indices cost, on three nodes with one replica. Prints a Markdown table."""

from __future__ import annotations

import argparse
import datetime
import json
import random
import statistics
import sys
import tempfile
import time
from pathlib import Path

import servers
from bench import release_binary
from driver import BenchError, Json, Side, log, render, single

FIRST_DAY = datetime.date(2023, 1, 1)
DOCS_PER_DAY = 100
DAYS_PER_BULK = 20
NEW_INDICES = 20
SEARCHED_DAYS = 30
# Long enough for either server to flush and tidy up after a write.
SETTLE_S = 20
IDLE_S = 15
TEMPLATE: Json = {
    "index_patterns": ["daily-*", "fresh-*"],
    "template": {
        "settings": {"number_of_shards": 1, "number_of_replicas": 1},
        "mappings": {
            "properties": {
                "@timestamp": {"type": "date"},
                "host": {"type": "keyword"},
                "level": {"type": "keyword"},
                "took_ms": {"type": "long"},
                "message": {"type": "text"},
            }
        },
    },
}
WORDS = ("disk", "full", "request", "served", "user", "signed", "in", "cache", "miss", "retry")

Figures = dict[str, float]


def day(number: int) -> datetime.date:
    return FIRST_DAY + datetime.timedelta(days=number)


def index_of(number: int) -> str:
    return f"daily-{day(number):%Y.%m.%d}"


def documents(number: int) -> list[Json]:
    draw = random.Random(number)
    return [
        {
            "@timestamp": f"{day(number)}T{second // 3600:02}:{second // 60 % 60:02}:00Z",
            "host": f"web-{draw.randrange(20)}",
            "level": draw.choice(("info", "warning", "error")),
            "took_ms": draw.randrange(2000),
            "message": " ".join(draw.choices(WORDS, k=8)),
        }
        for second in range(0, 86_400, 86_400 // DOCS_PER_DAY)
    ]


def wait_for_green(side: Side, days: int) -> None:
    path = "/_cluster/health?wait_for_status=green&wait_for_nodes=3&timeout=5s"
    while True:
        health = side.call("GET", path, allow=408)
        if health["status"] == "green" and health["active_primary_shards"] >= days:
            return
        side.check_time()
        time.sleep(0.02)


def fill(side: Side, days: int) -> None:
    side.call("PUT", "/_index_template/daily", TEMPLATE)
    for first in range(0, days, DAYS_PER_BULK):
        lines = (
            json.dumps(line) + "\n"
            for number in range(first, min(first + DAYS_PER_BULK, days))
            for place, document in enumerate(documents(number))
            for line in ({"index": {"_index": index_of(number), "_id": place}}, document)
        )
        if side.call("POST", "/_bulk?timeout=2m", "".join(lines).encode())["errors"]:
            raise BenchError(f"{side.name}: a bulk had errors")
    wait_for_green(side, days)
    side.call("POST", "/daily-*/_refresh")
    side.call("POST", "/daily-*/_flush")
    check_count(side, days)


def check_count(side: Side, days: int) -> None:
    if (count := side.call("GET", "/daily-*/_count")["count"]) != days * DOCS_PER_DAY:
        raise BenchError(f"{side.name}: found {count} documents")


def one_day(number: int) -> Json:
    span = {"gte": str(day(number)), "lt": str(day(number + 1))}
    query = {"bool": {"filter": [{"range": {"@timestamp": span}}]}}
    return {"query": query, "sort": [{"@timestamp": "desc"}]}


def searches(side: Side, days: int, seconds: float) -> Figures:
    """Median latencies, with the two kinds of search taking turns. The first half warms up."""
    chosen = random.Random(0).sample(range(days), min(SEARCHED_DAYS, days))
    kinds = {
        "One day in its own index, ms": [(index_of(it), one_day(it)) for it in chosen],
        "One day in all indices, ms": [("daily-*", one_day(it)) for it in chosen],
    }
    latencies: dict[str, list[float]] = {name: [] for name in kinds}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pages = []
        for name, each in kinds.items():
            requests = (render("POST", f"/{target}/_search", body) for target, body in each)
            batch = side.drive(map(single, requests), 1, keep=len(each))
            latencies[name] += batch.latencies
            pages.append([json.loads(answer)["hits"] for (answer,) in batch.answers])
        if pages[0] != pages[1] or pages[0][0]["total"]["value"] != DOCS_PER_DAY:
            raise BenchError(f"{side.name}: the two searches find different hits")
    figures = {name: statistics.median(it[len(it) // 2 :]) * 1e3 for name, it in latencies.items()}
    alone, among_all = figures.values()
    newest = render("POST", "/daily-*/_search", {"sort": [{"@timestamp": "desc"}]})
    newest_first = side.drive(map(single, [newest] * 20), 1).latencies[10:]
    return figures | {
        "The second over the first": among_all / alone,
        "The newest 10 of all, with no range, ms": statistics.median(newest_first) * 1e3,
    }


def new_indices(side: Side) -> Figures:
    """From sending a first write until it is acknowledged."""
    times = []
    for number in range(NEW_INDICES):
        began = time.perf_counter()
        side.call("POST", f"/fresh-{number}/_doc", documents(number)[0], allow=201)
        times.append((time.perf_counter() - began) * 1e3)
        side.call("GET", f"/_cluster/health/fresh-{number}?wait_for_status=green")
    return {
        "A new index's first write, median, ms": statistics.median(times),
        "The same, slowest, ms": max(times),
    }


def idle(side: Side) -> Figures:
    """The busiest node's CPU, and the largest node's memory."""
    time.sleep(SETTLE_S)
    nodes = [Side(side.name, side.address, [pid], [], side.deadline) for pid in side.pids]
    before = [node.cpu() for node in nodes]
    time.sleep(IDLE_S)
    used = max(node.cpu() - earlier for node, earlier in zip(nodes, before, strict=True))
    return {
        "An idle node's resident memory, MiB": servers.node_memory(side)["rss"],
        "An idle node's CPU, % of a core": used / IDLE_S * 100,
    }


def in_use(side: Side, args: argparse.Namespace) -> Figures:
    figures = searches(side, args.days, args.seconds) | new_indices(side)
    return idle(side) | figures


def back_to_green(side: Side, began: float, days: int) -> Figures:
    wait_for_green(side, days)
    seconds = time.perf_counter() - began
    check_count(side, days)
    time.sleep(SETTLE_S)
    return {
        "From starting every process to green, s": seconds,
        "An idle node's resident memory after that, MiB": servers.node_memory(side)["rss"],
    }


def measure_sakuin(args: argparse.Namespace) -> Figures:
    binary = release_binary()
    with tempfile.TemporaryDirectory(prefix="sakuin-daily-", dir="/var/tmp") as data:
        with servers.sakuin(binary, Path(data), args.deadline) as side:
            fill(side, args.days)
            figures = in_use(side, args)
        began = time.perf_counter()
        with servers.sakuin(binary, Path(data), args.deadline) as side:
            return figures | back_to_green(side, began, args.days)


def measure_opensearch(args: argparse.Namespace) -> Figures:
    with servers.opensearch(args.opensearch_port, args.deadline) as side:
        fill(side, args.days)
        figures = in_use(side, args)
        servers.control_opensearch(args.opensearch_port, "down")
        began = time.perf_counter()
        servers.control_opensearch(args.opensearch_port, "resume", str(servers.NODES))
        return figures | back_to_green(side, began, args.days)


def main() -> int:
    measurements = {"sakuin": measure_sakuin, "OpenSearch": measure_opensearch}
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", choices=measurements, help="measure one of the two servers")
    add("--days", type=int, default=1000)
    add("--seconds", type=float, default=20, help="how long to time the searches")
    add("--opensearch-port", type=int, default=19400)
    add("--max-minutes", type=float, default=60)
    args = parser.parse_args()
    args.deadline = time.perf_counter() + args.max_minutes * 60
    columns = {}
    try:
        for name in [args.only] if args.only else measurements:
            log(f"measuring {name}")
            columns[name] = measurements[name](args)
    except (BenchError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print("| |", " | ".join(columns), "|\n|---|" + "---:|" * len(columns))
    for row in next(iter(columns.values())):
        print(f"| {row} |", " | ".join(f"{it[row]:,.2f}" for it in columns.values()), "|")
    return 0


if __name__ == "__main__":
    sys.exit(main())
