"""Measures how long writes pause at a failover with 300 indices: `tests/e2e/run --lab failover`."""

import json
import statistics
import time
import unittest
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from kube import LAB, kill, lab
from search import Client, shared

INDICES = [f"many-{number}" for number in range(300)]
BULK = "".join(json.dumps({"create": {"_index": index}}) + '\n{"n":1}\n' for index in INDICES)
SECONDS_EACH = 12


@unittest.skipUnless(LAB, "needs --lab")
class Failover(unittest.TestCase):
    def test_pauses(self) -> None:
        cluster = shared()
        cluster.wait_for_pods(3)
        client = cluster.pod("sakuin-0")
        for index in INDICES:
            client.ok("PUT", f"/{index}", {"mappings": {"properties": {"n": {"type": "long"}}}})
        pod, node = cluster.pods()["sakuin-1"], cluster.node_of("sakuin-2")
        faults: dict[str, tuple[str, Callable[[], None]]] = {
            "no fault": ("sakuin-1", lambda: None),
            "kill -9": ("sakuin-2", lambda: kill(pod)),
            "silent node": ("sakuin-1", lambda: lab("node-stop", node)),
        }
        for name, (other_survivor, fault) in faults.items():
            cluster.wait_for_green()
            with ThreadPoolExecutor() as pool:
                writing = pool.submit(time_bulks, client)
                searching = pool.submit(search, [client, cluster.pod(other_survivor)], writing)
                time.sleep(2)
                fault()
            times = writing.result()
            print(
                f"\n{name}: slowest bulk {max(times):.2f} s, median {statistics.median(times):.2f} s;"
                f" {searching.result()} searches, all complete"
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


def search(clients: list[Client], until: Future[list[float]]) -> int:
    """Searches every index through each client in turn, and says how many times it did."""
    count = 0
    while not until.done():
        shards = clients[count % len(clients)].ok("GET", "/many-*/_search")["_shards"]
        assert shards["successful"] == len(INDICES), shards
        count += 1
        time.sleep(0.1)
    return count
