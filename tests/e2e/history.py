"""Runs tests/blackbox's concurrent clients and linearizability checker against the pods."""

import os
import subprocess
from typing import Self

from search import Cluster

TEST = "faults::remote::history_is_linearizable"


class History:
    """Runs the clients against every pod while it is entered, and then checks their history."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster

    def __enter__(self) -> Self:
        command = [os.environ["E2E_BLACKBOX"], TEST, "--exact", "--ignored", "--nocapture"]
        environment = {**os.environ, "SAKUIN_USER": self.cluster.access.user or ""}
        self._clients = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.wait_for_more()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure:
            self._clients.kill()
        output = self._clients.communicate()[0]
        if not failure:
            assert self._clients.returncode == 0, output
            print(output.strip().splitlines()[0])

    def wait_for_more(self) -> None:
        """Gives the clients the pods' addresses, and waits until writes are acknowledged."""
        assert self._clients.stdin
        assert self._clients.stdout
        addresses = (pod["status"].get("podIP") for pod in self.cluster.pods().values())
        urls = (f"https://{address}:9200" for address in addresses if address)
        print(*urls, file=self._clients.stdin, flush=True)
        assert any(line.endswith("served\n") for line in self._clients.stdout), "the clients failed"
