"""What survives `helm uninstall`, and the default values on one node. Ends the shared release."""

import json
import unittest

from kube import Namespace, run, wait_for
from search import Cluster, corpus, shared

SECRETS = ["sakuin-admin", "sakuin-ca"]
ZONE = "topology.kubernetes.io/zone"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


class Uninstall(unittest.TestCase):
    def test_claims_indices_and_secrets_outlive_the_release(self) -> None:
        cluster = shared()
        cluster.create("kept", shards=3)
        secrets = [cluster.namespace.secret(name) for name in SECRETS]
        cluster.namespace.helm("uninstall", "sakuin")
        wait_for("the pods to go", lambda: not cluster.pods())
        cluster.namespace.install("cluster.pods.min=3")
        cluster.wait_for_pods(3)
        cluster.expect_everywhere("kept", corpus())
        self.assertEqual([cluster.namespace.secret(name) for name in SECRETS], secrets)
        cluster.namespace.helm("uninstall", "sakuin")

    def test_the_default_values_work_on_one_node_with_no_zone(self) -> None:
        self.leave_one_node_with_no_zone()
        laptop = Namespace("e2e-laptop")
        self.addCleanup(laptop.delete)

        laptop.install()
        self.addCleanup(laptop.helm, "uninstall", "sakuin")
        laptop.apply("SearchIndex", "code", shards=3, replicas=1)
        try:
            laptop.wait("searchindex/code", "Ready")
        except AssertionError:
            print(laptop.describe())
            raise

        client = Cluster(laptop).service()
        wait_for("the Service to answer", lambda: client.ok("GET", "/code"))
        client.load("code", corpus())
        self.assertEqual(client.documents("code"), corpus())
        laptop.condition("code", "Replicated", "Unplaced", "3 of 6 copies")
        self.assertEqual(laptop.get("searchindex", "code")["status"]["health"], "yellow")

    def leave_one_node_with_no_zone(self) -> None:
        """Prefers a node that has none, such as kind's control plane, which is a laptop's node."""
        nodes = json.loads(run("kubectl", "get", "nodes", "--output=json"))["items"]
        only, *others = sorted(nodes, key=lambda node: ZONE in node["metadata"]["labels"])
        for other in (node["metadata"]["name"] for node in others):
            self.addCleanup(run, "kubectl", "uncordon", other)
            run("kubectl", "cordon", other)
        name = only["metadata"]["name"]
        if zone := only["metadata"]["labels"].get(ZONE):
            self.addCleanup(run, "kubectl", "label", "node", name, f"{ZONE}={zone}")
            run("kubectl", "label", "node", name, f"{ZONE}-")
        if any(taint["key"] == CONTROL_PLANE for taint in only["spec"].get("taints", [])):
            self.addCleanup(run, "kubectl", "taint", "node", name, f"{CONTROL_PLANE}:NoSchedule")
            run("kubectl", "taint", "node", name, f"{CONTROL_PLANE}-")
