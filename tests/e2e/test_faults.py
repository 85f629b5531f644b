"""Nodes that stop and networks that split, while a client writes. Only kube-lab can do these."""

import unittest

from kube import LAB, lab, wait_for, workers
from search import ClusterTest, Writer, corpus


@unittest.skipUnless(LAB, "needs --lab")
class Faults(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create("code", shards=3, replicas=1)
        operator = self.kube.get("pods", "--selector=app.kubernetes.io/component=operator")
        operator_node = operator["items"][0]["spec"]["nodeName"]
        pods = sorted(self.cluster.pods(), key=lambda it: self.cluster.node_of(it) == operator_node)
        self.victim, self.node = pods[0], self.cluster.node_of(pods[0])
        self.survivor = self.cluster.pod(pods[1])

    def expect_nothing_failed_or_lost(self, writer: Writer) -> None:
        self.cluster.wait_for_pods(3)
        self.kube.wait("searchindex/code", "Replicated")
        self.assertEqual((writer.failures, writer.lost(self.survivor)), ([], []))
        self.survivor.ok("POST", "/code/_refresh")
        written = {key: {"path": key} for key in writer.acknowledged}
        self.cluster.expect_everywhere("code", corpus() | written)

    def test_a_stopped_node_fails_over_and_is_rebuilt_elsewhere_after_the_delay(self) -> None:
        def is_rebuilt() -> bool:
            holders = [
                [it["pod"] for it in shard["inSync"]] for shard in self.cluster.shards("code")
            ]
            return all(len(pods) == 2 and self.victim not in pods for pods in holders)

        self.kube.patch("searchcluster/sakuin", rebuildAfterSeconds=2)
        self.addCleanup(self.kube.patch, "searchcluster/sakuin", rebuildAfterSeconds=300)
        with Writer(self.survivor, "code") as writer:
            lab("node-stop", self.node)
            writer.wait_for_more()
            self.assertLessEqual(corpus().keys(), self.survivor.documents("code").keys())
            wait_for("the copies to be rebuilt", is_rebuilt)
        lab("node-start", self.node)
        self.expect_nothing_failed_or_lost(writer)

    def test_a_pod_cut_off_from_its_peers_captures_no_shard(self) -> None:
        with Writer(self.survivor, "code") as writer:
            lab("partition", self.node, "peers")
            writer.wait_for_more()
            primaries = [shard["primary"]["pod"] for shard in self.cluster.shards("code")]
            lab("heal", self.node)
            writer.wait_for_more()
        self.assertNotIn(self.victim, primaries)
        self.expect_nothing_failed_or_lost(writer)

    def test_writes_and_searches_go_on_without_the_api_server(self) -> None:
        nodes = [node["metadata"]["name"] for node in workers()]
        with Writer(self.survivor, "code") as writer:
            # First one pod is cut off, and in the end all are.
            for node in nodes:
                lab("partition", node, "api")
                writer.wait_for_more()
                self.assertLessEqual(corpus().keys(), self.survivor.documents("code").keys())
            for node in nodes:
                lab("heal", node)
        self.survivor.ok("PUT", "/after-the-outage")
        self.expect_nothing_failed_or_lost(writer)
