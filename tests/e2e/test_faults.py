"""Node failures and network partitions, while a client writes. These need kube-lab."""

import time
import unittest
from concurrent.futures import ThreadPoolExecutor

from history import History
from kube import LAB, kill, lab, run, wait_for, workers
from search import ClusterTest, Writer, corpus


@unittest.skipUnless(LAB, "needs --lab")
class Faults(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.cluster.create("code", shards=3, replicas=1)
        operator = self.kube.get("pods", "--selector=app.kubernetes.io/component=operator")
        self.operator = operator["items"][0]
        operator_node = self.operator["spec"]["nodeName"]
        pods = sorted(self.cluster.pods(), key=lambda it: self.cluster.node_of(it) == operator_node)
        self.victim, self.node = pods[0], self.cluster.node_of(pods[0])
        self.survivor = self.cluster.pod(pods[1])

    def expect_nothing_failed_or_lost(self, writer: Writer) -> None:
        self.cluster.wait_for_green()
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

    def test_a_pod_cut_off_from_its_peers_is_primary_of_no_shard(self) -> None:
        with Writer(self.survivor, "code") as writer:
            lab("partition", self.node, "peers")
            writer.wait_for_more()
            primaries = [shard["primary"]["pod"] for shard in self.cluster.shards("code")]
            lab("heal", self.node)
            writer.wait_for_more()
        self.assertNotIn(self.victim, primaries)
        self.expect_nothing_failed_or_lost(writer)

    def test_a_killed_operator_fails_no_write_and_then_finishes_its_work(self) -> None:
        with Writer(self.survivor, "code") as writer:
            self.kube.patch("searchindex/code", replicas=2)
            kill(self.operator)
            self.kube.apply("SearchIndex", "later", shards=3)
            writer.wait_for_more()
        self.kube.wait("searchindex/later", "Replicated")
        self.expect_nothing_failed_or_lost(writer)
        self.assertEqual([len(it["inSync"]) for it in self.cluster.shards("code")], [3, 3, 3])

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


@unittest.skipUnless(LAB, "needs --lab")
class StaleRouting(ClusterTest):
    def test_a_pod_that_missed_a_reshard_does_not_search_the_source_shards(self) -> None:
        operator = self.kube.get("pods", "--selector=app.kubernetes.io/component=operator")
        operator_node = operator["items"][0]["spec"]["nodeName"]
        pods = sorted(self.cluster.pods(), key=lambda it: self.cluster.node_of(it) == operator_node)
        node = self.cluster.node_of(pods[0])
        victim, survivor = self.cluster.pod(pods[0]), self.cluster.pod(pods[1])
        # A cordoned node gets no shard, so the reshard does not need the victim.
        self.addCleanup(run, "kubectl", "uncordon", node)
        run("kubectl", "cordon", node)
        for index in ("code", "other"):
            self.cluster.create(index, shards=1, replicas=0)
            self.cluster.expect_everywhere(index, corpus())
        wait_for("the victim to hold no shard", lambda: pods[0] not in self.cluster.holders("code"))

        lab("partition", node, "api")
        try:
            self.kube.patch("searchindex/code", shards=2)
            wait_for("the switch", lambda: len(self.cluster.shards("code")) == 2)
            survivor.ok("PUT", "/code/_doc/late?refresh=true", {"path": "late"})
            paths = ["/code/_search", "/co*/_count", "/code/_pit?keep_alive=1m"]
            with ThreadPoolExecutor() as pool:
                replies = list(pool.map(victim.fetch, ["POST"] * len(paths), paths))
            self.assertEqual(victim.documents("other"), corpus())
        finally:
            lab("heal", node)
        for status, body in replies:
            self.assertEqual(status, 503, body)
            self.assertIn("[code] has been resharded", body)
        self.cluster.expect_everywhere("code", corpus() | {"late": {"path": "late"}})


@unittest.skipUnless(LAB, "needs --lab")
class Linearizability(ClusterTest):
    def test_no_fault_breaks_linearizability_or_loses_a_write(self) -> None:
        nodes = [self.cluster.node_of(f"sakuin-{number}") for number in range(3)]
        with History(self.cluster) as history:

            def recover() -> None:
                self.cluster.wait_for_green()
                history.wait_for_more()

            for node, cut_off_from in zip(nodes, ["peers", "all", "api"], strict=True):
                lab("partition", node, cut_off_from)
                history.wait_for_more()
                if cut_off_from == "api":
                    # Some shards now need a failover, by a pod that cannot reach the API server to record it.
                    kill(self.cluster.pods()["sakuin-0"])
                    time.sleep(3)
                lab("heal", node)
                recover()

            lab("node-stop", nodes[1])
            history.wait_for_more()
            lab("node-start", nodes[1])
            recover()

            before = self.addresses()
            for verb in ("node-stop", "node-start"):
                with ThreadPoolExecutor() as pool:
                    list(pool.map(lab, [verb] * len(nodes), nodes))
            recover()
            self.assertFalse(before & self.addresses())

    def addresses(self) -> set[str]:
        return {pod["status"]["podIP"] for pod in self.cluster.pods().values()}
