"""Times the tasks on the baseline: one plain tantivy index (`cargo bench --bench baseline`)."""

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

MIN_SAMPLES = 5


def program() -> str:
    if given := os.environ.get("SAKUIN_BASELINE_BIN"):
        return given
    command = ["cargo", "bench", "--bench=baseline", "--no-run", "--message-format=json"]
    output = subprocess.run(command, cwd=TESTS, stdout=subprocess.PIPE, check=True).stdout
    built = (json.loads(line) for line in output.splitlines())
    return str(
        next(it["executable"] for it in built if it.get("target", {}).get("name") == "baseline")
    )


def add_baselines(
    data: Path, tasks: list[Task], seconds: float, deadline: float, rows: Json
) -> None:
    """Adds `baseline_ms`, the median with one client, to each task's row."""
    log("measuring the baseline")
    command = [program(), str(data), *{task.corpus.name for task in tasks}]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (port := next(iter(server.stdout or []), None)):
                raise BenchError("the baseline did not start")
            side = Side("baseline", ("127.0.0.1", int(port)), [server.pid], [], deadline)
            for task in tasks:
                times: list[float] = []
                while len(times) < MIN_SAMPLES:
                    times += side.drive(
                        task.until(side, time.perf_counter() + seconds), 1
                    ).latencies
                rows[task.spec["name"]]["baseline_ms"] = statistics.median(times) * 1e3
        finally:
            server.terminate()
