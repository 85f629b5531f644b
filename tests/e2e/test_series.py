"""Rollover and retention of a data stream, while the operator is killed."""

import json
import time
from typing import Any

from kube import wait_for
from search import ClusterTest, Writer

STREAM = "logs-e2e"
OPERATOR = "--selector=app.kubernetes.io/component=operator"


class Appender(Writer):
    """Also notes which index took each document."""

    index_of: dict[str, str]

    def _write(self) -> None:
        self.index_of = {}
        while not self._stop.wait(0.05):
            key, document = str(time.time_ns()), {"@timestamp": time.time_ns() // 10**6}
            try:
                reply = self.client.ok("PUT", f"/{self.index}/_create/{key}", document)
            except (AssertionError, OSError) as error:
                self.failures.append(str(error))
                continue
            self.index_of[key] = reply["_index"]
            self.acknowledged.append(key)


class Series(ClusterTest):
    def test_a_stream_rolls_over_and_expires_across_the_death_of_its_operator(self) -> None:
        self.apply(deleteAfter="10s")
        self.addCleanup(self.kube.remove, "searchindextemplate", "logs")
        client = self.cluster.pod("sakuin-0")
        wait_for("the template to be seen", lambda: client.ok("GET", "/_index_template/logs"))

        with Appender(client, STREAM) as writer:
            wait_for("a rollover", lambda: len(self.used(writer)) > 1)
            self.kube.remove("pods", OPERATOR, force=True)
            before = len(self.used(writer))
            wait_for("more rollovers", lambda: len(self.used(writer)) > before + 1)
            first = self.used(writer)[0]
            wait_for("the first index to expire", lambda: first not in self.status()["indices"])
            # From here on nothing expires, so what is left can be counted.
            self.apply(deleteAfter="1d")
            before = len(self.used(writer))
            wait_for("another rollover", lambda: len(self.used(writer)) > before)
            writer.wait_for_more()
        self.assertEqual(writer.failures, [])

        def everything_once() -> bool:
            client.ok("POST", f"/{STREAM}/_refresh")
            kept = self.status()["indices"]
            hits = client.ok("POST", f"/{STREAM}/_search", {"size": 10000})["hits"]["hits"]
            found = sorted((hit["_id"], hit["_index"]) for hit in hits)
            self.assertEqual(found, sorted(it for it in writer.index_of.items() if it[1] in kept))
            return len(found) > 0

        wait_for("every document that has not expired", everything_once)
        kept = self.status()["indices"]
        gone = [index for index in self.used(writer) if index not in kept]
        self.assertEqual(gone, self.used(writer)[: len(gone)], "only the oldest may be missing")
        self.assertLess(len(gone), before)
        self.assertIn("Delete", [step["action"] for step in self.status()["upcoming"]])
        wait_for("an event", lambda: f"Deleted .ds-{STREAM}" in json.dumps(self.kube.get("events")))
        client.ok("DELETE", f"/_data_stream/{STREAM}")

    def apply(self, **retention: str) -> None:
        self.kube.apply(
            "SearchIndexTemplate",
            "logs",
            patterns=["logs-*"],
            dataStream={},
            rollover={"maxDocs": 40},
            retention={"mergeAfter": "1s", **retention},
        )
        self.kube.wait("searchindextemplate/logs", "Accepted")

    def status(self) -> Any:
        (stream,) = self.kube.get("searchaliases")["items"]
        return stream["status"]

    @staticmethod
    def used(writer: Appender) -> list[str]:
        """The indices that have taken writes, the oldest first."""
        return sorted(set(writer.index_of.copy().values()))
