"""Measures how long writes pause at a failover with 300 indices: `tests/e2e/run --lab failover`."""

import json
import os
import signal
import statistics
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kube import LAB, lab, wait_for
from search import Client, shared

INDICES = [f"many-{number}" for number in range(300)]
BULK = "".join(json.dumps({"create": {"_index": index}}) + '\n{"n":1}\n' for index in INDICES)
GREEN = "/_cluster/health?wait_for_status=green&wait_for_nodes=3"
SECONDS_EACH = 15


@unittest.skipUnless(LAB, "needs --lab")
class Failover(unittest.TestCase):
    def test_pauses(self) -> None:
        cluster = shared()
        cluster.wait_for_pods(3)
        client = cluster.pod("sakuin-0")
        for index in INDICES:
            client.ok("PUT", f"/{index}", {"mappings": {"properties": {"n": {"type": "long"}}}})
        container = cluster.pods()["sakuin-1"]["status"]["containerStatuses"][0]["containerID"]
        process, node = process_of(container.split("/")[-1]), cluster.node_of("sakuin-2")
        faults: dict[str, Callable[[], None]] = {
            "no fault": lambda: None,
            "kill -9": lambda: os.kill(process, signal.SIGKILL),
            "silent node": lambda: lab("node-stop", node),
        }
        for name, fault in faults.items():
            wait_for("green", lambda: client.ok("GET", GREEN))
            with ThreadPoolExecutor() as pool:
                writing = pool.submit(time_bulks, client)
                time.sleep(2)
                fault()
            times = writing.result()
            print(
                f"\n{name}: slowest bulk {max(times):.2f} s, median {statistics.median(times):.2f} s"
            )


def time_bulks(client: Client) -> list[float]:
    """Each bulk writes to every index, so it waits for the last of their failovers."""
    times: list[float] = []
    while sum(times) < SECONDS_EACH:
        started = time.monotonic()
        reply = client.ok("POST", "/_bulk", BULK)
        times.append(time.monotonic() - started)
        failed = [item for item in reply["items"] if "error" in item["create"]]
        assert not failed, failed[0]
    return times


def process_of(container: str) -> int:
    """The one process in a container of the lab, found by its cgroup."""
    [procs] = Path("/sys/fs/cgroup/pids").rglob(f"{container}/cgroup.procs")
    return int(procs.read_text())
