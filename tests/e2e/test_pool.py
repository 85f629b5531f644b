"""Scaling the number of pods, and moving copies off tainted nodes and full volumes."""

import json
import os
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kube import LAB, lab, run, wait_for, workers
from search import Cluster, ClusterTest, corpus, team


class Growth(ClusterTest):
    """Has a cluster of its own, so that there are nodes to grow onto."""

    def setUp(self) -> None:
        super().setUp()
        self.pool, self.team, self.nodes = Cluster(team(), "pool"), team(), len(workers())

    def expect_pods_and_claims(self, count: int) -> None:
        names = {f"pool-{number}" for number in range(count)}

        def are_there() -> bool:
            pods, claims = self.pool.pods(), self.team.get("pvc", self.pool.selector)["items"]
            if len(pods) > self.nodes + 1:
                raise RuntimeError(f"more than one pod waits for a node: {list(pods)}")
            owners = {it["metadata"]["name"].removeprefix("data-") for it in claims}
            return pods.keys() == names and owners == names

        wait_for(f"{count} pods and claims", are_there)

    def uids(self) -> set[str]:
        return {pod["metadata"]["uid"] for pod in self.pool.pods().values()}

    def pods_in_disruption_budget(self) -> Any:
        [rule] = self.team.get("pdb/pool")["spec"]["selector"]["matchExpressions"]
        return rule.get("values", [])

    @contextmanager
    def own_cluster(self) -> Iterator[None]:
        try:
            yield
        except (AssertionError, RuntimeError):
            print(self.team.describe())
            raise
        self.team.remove("searchindex/code")
        wait_for("the purge", lambda: not self.team.get("shardmaps")["items"])
        self.team.remove("searchcluster/pool")
        self.team.remove("pvc", self.pool.selector)

    def test_a_pool_with_a_gap_closes_it(self) -> None:
        # As release 0.1 could leave it: the last pod has a node, and so a lower one has none.
        last = f"pool-{self.nodes}"
        metadata = {
            "name": f"data-{last}",
            "labels": {"sakuin.dev/cluster": "pool"},
            "annotations": {"sakuin.dev/used": "true"},
        }
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {
            "apiVersion": "v1",
            "kind": "PersistentVolumeClaim",
            "metadata": metadata,
            "spec": spec,
        }
        with self.own_cluster():
            self.team.kubectl("create", "--filename=-", stdin=json.dumps(claim))
            self.team.apply("SearchCluster", "pool", pods={"min": self.nodes + 1})
            self.pool.create("code", replicas=self.nodes - 1, deletionPolicy="Delete")
            self.assertIn(last, self.pool.holders("code"))

            self.team.patch("searchcluster/pool", pods={"min": 1})
            self.expect_pods_and_claims(self.nodes)
            wait_for(
                "a copy on each pod", lambda: self.pool.holders("code") == self.pool.pods().keys()
            )
            self.pool.expect_everywhere("code", corpus())

    def test_too_many_pods_or_replicas_are_undone_and_an_upgrade_follows(self) -> None:
        with self.own_cluster():
            self.undo_pods_that_never_start()
            self.undo_replicas_and_upgrade()

    def undo_pods_that_never_start(self) -> None:
        self.team.apply("SearchCluster", "pool", image="localhost/missing:1", pods={"min": 20})
        self.expect_pods_and_claims(self.nodes + 1)
        self.assertEqual(self.pods_in_disruption_budget(), [])
        self.team.apply("SearchCluster", "pool", image=os.environ["E2E_IMAGE"], pods={"min": 1})
        self.expect_pods_and_claims(1)
        self.team.wait("searchcluster/pool", "Ready")

    def undo_replicas_and_upgrade(self) -> None:
        self.pool.create("code", shards=2, replicas=0, deletionPolicy="Delete")
        self.team.patch("searchindex/code", replicas=20)
        self.expect_pods_and_claims(self.nodes + 1)
        self.pool.expect_condition("Scaled", "Scaling", f"pool-{self.nodes} waits for a node")
        wait_for("a copy on each node", lambda: len(self.pool.holders("code")) == self.nodes)
        wait_for(
            "the budget to count the pods that run",
            lambda: len(self.pods_in_disruption_budget()) == self.nodes,
        )

        # The pod that waits is first in the scheduler's queue for the node that this frees.
        node, before = self.pool.node_of("pool-1"), self.uids()
        self.team.remove("pod/pool-1", force=True)
        wait_for(
            "it to be replaced", lambda: self.pool.pods()["pool-1"]["metadata"]["uid"] not in before
        )
        wait_for("it to have its node again", lambda: self.pool.node_of("pool-1") == node)

        self.team.patch("searchindex/code", replicas=self.nodes - 1)
        self.expect_pods_and_claims(self.nodes)
        before = self.uids()
        self.team.patch("searchcluster/pool", podTemplate={"metadata": {"labels": {"new": "1"}}})
        wait_for("every pod to be replaced", lambda: not self.uids() & before)
        self.pool.wait_for_pods(self.nodes)
        for condition in ("UpToDate", "Scaled"):
            self.team.wait("searchcluster/pool", condition)
        self.team.wait("searchindex/code", "Replicated")
        self.pool.expect_everywhere("code", corpus())


class Placement(ClusterTest):
    def test_an_autoscalers_taint_moves_sole_copies_and_frees_the_pod(self) -> None:
        self.cluster.create("sole", shards=3, replicas=0)
        taints = {
            "sakuin-1": "karpenter.sh/disrupted",
            "sakuin-2": "ToBeDeletedByClusterAutoscaler",
        }
        self.assertEqual(len(self.cluster.holders("sole")), 3)
        for pod, taint in taints.items():
            node = self.cluster.node_of(pod)
            run("kubectl", "taint", "node", node, f"{taint}:NoSchedule")
            self.addCleanup(run, "kubectl", "taint", "node", node, f"{taint}-")

        def covered() -> Any:
            return self.kube.get("pdb/sakuin")["spec"]["selector"]["matchExpressions"][0]["values"]

        wait_for("the budget to let both go", lambda: covered() == ["sakuin-0"])
        self.assertEqual(self.cluster.holders("sole"), {"sakuin-0"})
        self.assertEqual(self.cluster.pod("sakuin-0").documents("sole"), corpus())

    def change_mounts(self, pod: str, *command: str) -> None:
        """Runs a command on the pod's node while the pod has no volume mounted."""
        node = self.cluster.node_of(pod)
        run("kubectl", "cordon", node)
        self.kube.remove("pod", pod)
        lab("node-exec", node, *command)
        run("kubectl", "uncordon", node)
        self.cluster.wait_for_pods(3)

    @unittest.skipUnless(LAB, "needs --lab")
    def test_a_volume_that_fills_has_its_copies_moved_and_gets_no_more(self) -> None:
        pod, node = "sakuin-2", self.cluster.node_of("sakuin-2")
        volume = self.kube.get(f"pvc/data-{pod}")["spec"]["volumeName"]
        path = self.kube.get("pv", volume)["spec"]["local"]["path"]
        self.change_mounts(pod, "mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", path)
        self.addCleanup(self.change_mounts, pod, "umount", "--lazy", path)
        self.cluster.create("code", shards=3, replicas=1)
        wait_for("the volume to have its share", lambda: pod in self.cluster.holders("code"))

        lab("node-exec", node, "fallocate", "--length=58M", f"{path}/ballast")
        self.cluster.expect_condition("Storage", "LowSpace", pod)
        wait_for("its copies to move", lambda: pod not in self.cluster.holders("code"))
        self.cluster.create("more", shards=3, replicas=1)
        self.assertNotIn(pod, self.cluster.holders("more"))

        self.kube.patch("searchindex/code", replicas=2)
        self.kube.condition("code", "Replicated", "Unplaced", f"on the volume of {pod}")
        reply = wait_for(
            "an explanation",
            lambda: self.cluster.service().ok("GET", "/_cluster/allocation/explain"),
        )
        [decision] = (it for it in reply["node_allocation_decisions"] if it["node_name"] == pod)
        self.assertEqual([it["decider"] for it in decision["deciders"]], ["disk_threshold"])
        self.assertIn("no volume has room", reply["allocate_explanation"])

        lab("node-exec", node, "rm", f"{path}/ballast")
        self.kube.condition("code", "Replicated", "Replicated", "All 9 ")
        self.cluster.expect_everywhere("code", corpus())
