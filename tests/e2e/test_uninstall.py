"""What outlives the release, and the default values on one node. This module runs last."""

import unittest

from kube import Namespace, run, wait_for, workers
from search import Cluster, corpus, shared

ZONE = "topology.kubernetes.io/zone"


class Uninstall(unittest.TestCase):
    def test_claims_and_indices_outlive_the_release(self) -> None:
        cluster = shared()
        cluster.create("kept", shards=3)
        cluster.namespace.helm("uninstall", "sakuin")
        wait_for("the pods to go", lambda: not cluster.pods())
        cluster.namespace.install("cluster.pods.min=3")
        cluster.wait_for_pods(3)
        cluster.expect_everywhere("kept", corpus())
        cluster.namespace.helm("uninstall", "sakuin")

    def test_the_default_values_work_on_one_node_with_no_zone(self) -> None:
        only, *others = (node["metadata"] for node in workers())
        for node in others:
            self.addCleanup(run, "kubectl", "uncordon", node["name"])
            run("kubectl", "cordon", node["name"])
        if zone := only["labels"].get(ZONE):
            self.addCleanup(run, "kubectl", "label", "node", only["name"], f"{ZONE}={zone}")
            run("kubectl", "label", "node", only["name"], f"{ZONE}-")
        laptop = Namespace("e2e-laptop")
        self.addCleanup(laptop.delete)

        laptop.install()
        self.addCleanup(laptop.helm, "uninstall", "sakuin")
        laptop.apply("SearchIndex", "code", shards=3, replicas=1)
        laptop.wait("searchindex/code", "Ready")

        client = Cluster(laptop).service()
        wait_for("the Service to answer", lambda: client.ok("GET", "/code"))
        client.load("code", corpus())
        self.assertEqual(client.documents("code"), corpus())
        laptop.condition("code", "Replicated", "Unplaced", "3 of 6 copies")
        self.assertEqual(laptop.get("searchindex", "code")["status"]["health"], "yellow")
