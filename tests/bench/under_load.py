"""Measures p99 search latency while a bulk load runs on the same nodes."""

from __future__ import annotations

import argparse
import itertools
import math
import multiprocessing
import time

from driver import Json, Side, log
from loading import Corpus, create, wait_for_idle
from tasks import Task

# Both sides get the same rate of writes, or the faster indexer would be under more load.
BULKS_PER_SECOND = 4


def feed(side: Side, corpus: Corpus, index: str) -> None:
    """Runs in a process of its own, so that it does not slow the client that is timed."""
    began = time.perf_counter()
    passes = itertools.chain.from_iterable(corpus.bulks(index) for _ in itertools.count())
    for sent, bulk in enumerate(passes):
        time.sleep(max(0.0, began + sent / BULKS_PER_SECOND - time.perf_counter()))
        side.drive([bulk], 1)


def p99_under_load(
    args: argparse.Namespace, sides: list[Side], tasks: list[Task], plan: Json, rows: Json
) -> None:
    """Adds `loaded_p99_ms` to each task's row. The load goes to an index of its own."""
    corpus = Corpus(args.data, "logs", plan["docs"].get("logs"))
    corpus.name = "load"
    for side in sides:
        log(f"searching {side.name} under a bulk load")
        index = create(side, corpus, args)
        feeder = multiprocessing.Process(target=feed, args=(side, corpus, index), daemon=True)
        feeder.start()
        try:
            for task in (task for task in tasks if not task.failure):
                end = time.perf_counter() + plan["batch_s"] * plan["rounds"]
                times = sorted(side.drive(task.until(side, end), 1).latencies)
                p99 = times[math.ceil(len(times) * 0.99) - 1]
                rows[task.spec["name"]][side.name]["loaded_p99_ms"] = p99 * 1e3
            if not feeder.is_alive():
                raise ConnectionError(f"{side.name}: the bulk load stopped")
        finally:
            feeder.terminate()
            feeder.join()
        wait_for_idle(side, index, plan["settle_s"])
        side.call("DELETE", f"/{index}")
