"""Benchmark sakuin beside OpenSearch, three nodes a side, and check that their answers agree.

Exit status: 0 all checks passed, 1 a check failed, 2 the run could not finish.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import compare
import servers
from driver import BenchError, Json
from report import plot_ratios, show

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CORPORA = ("text", "ja", "packages", "logs")


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=ROOT / "target/corpora", help="corpora; made if missing")
    add("--alone", action="store_true", help="run sakuin only, so no answers are compared")
    add("--opensearch-port", type=int, default=19400)
    add("--shards", type=int, default=6)
    add("--replicas", type=int, default=1)
    add("--clients", type=int, default=4, help="connections for bulk and throughput")
    add("--seed", type=int, default=1)
    add("--tasks", metavar="REGEX", help="only the tasks whose whole name matches")
    add("--extra", action="store_true", help="also time ever deeper pages, left out of the means")
    add("--quick", action="store_true", help="sampled corpora and short rounds; the JVM stays cold")
    add("--churn", action="store_true", help="overwrite a tenth, and more before each timed batch")
    add("--under-load", action="store_true", help="also measure p99 while a bulk load runs")
    add(
        "--baseline",
        "--floor",  # Its name in release 0.1.
        action="store_true",
        help="also time the simpler tasks on one plain tantivy index",
    )
    add("--plot", type=Path, metavar="FILE", help="draw the ratios as SVG")
    add("--max-minutes", type=float, default=90, help="give up after this long")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    return parser.parse_args()


def release_binary() -> Path:
    if given := os.environ.get("SAKUIN_BIN"):
        return Path(given)
    subprocess.run(["cargo", "build", "--release", "-p", "sakuin"], cwd=ROOT, check=True)
    return ROOT / "target/release/sakuin"


def measure(args: argparse.Namespace, binary: Path, data: Path) -> Json:
    deadline = time.perf_counter() + args.max_minutes * 60
    nodes: Json = {}
    with contextlib.ExitStack() as stack:
        sides = [stack.enter_context(servers.sakuin(binary, data, deadline))]
        if not args.alone:
            sides.append(stack.enter_context(servers.opensearch(args.opensearch_port, deadline)))
        for side in sides:
            stack.enter_context(servers.memory_watch(side, nodes.setdefault(side.name, {})))
        report = compare.run(args, sides)
    documents = sum(report["documents"].values())
    started = servers.seconds_to_first_answer(binary, data, documents, deadline)
    nodes["a"]["start_s"] = round(started, 2)
    return {**report, "nodes": nodes}


def main() -> int:
    args = arguments()
    try:
        for name in CORPORA:
            if not (args.data / f"{name}.index.json").exists():
                subprocess.run([sys.executable, HERE / "corpus.py", name, args.data], check=True)
        with tempfile.TemporaryDirectory(dir=args.data) as data:
            report = measure(args, release_binary(), Path(data))
    except (BenchError, OSError, subprocess.CalledProcessError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    show(report)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    if args.plot and not args.alone and not report["failed"]:
        args.plot.write_text(plot_ratios(report))
    return 1 if report["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
