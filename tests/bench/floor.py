"""Times the tasks on one plain tantivy index: see shard-server/storage/engine/benches/floor."""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from driver import BenchError, Json, Side, log
from servers import TESTS
from tasks import Task

LEAST_SAMPLES = 5


def program() -> str:
    if given := os.environ.get("SAKUIN_FLOOR_BIN"):
        return given
    command = ["cargo", "bench", "--bench=floor", "--no-run", "--message-format=json"]
    output = subprocess.run(command, cwd=TESTS, stdout=subprocess.PIPE, check=True).stdout
    built = (json.loads(line) for line in output.splitlines())
    return str(
        next(it["executable"] for it in built if it.get("target", {}).get("name") == "floor")
    )


def add_floors(data: Path, tasks: list[Task], seconds: float, deadline: float, rows: Json) -> None:
    """Adds `floor_ms`, the median with one client, to each task's row."""
    log("measuring the floor")
    command = [program(), str(data), *{task.corpus.name for task in tasks}]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (port := next(iter(server.stdout or []), None)):
                raise BenchError("the floor did not start")
            side = Side("floor", ("127.0.0.1", int(port)), [server.pid], [], deadline)
            for task in tasks:
                times: list[float] = []
                while len(times) < LEAST_SAMPLES:
                    times += side.drive(
                        task.until(side, time.perf_counter() + seconds), 1
                    ).latencies
                rows[task.spec["name"]]["floor_ms"] = statistics.median(times) * 1e3
        finally:
            server.terminate()
