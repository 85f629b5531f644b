"""Changes shards, replicas, pods and versions under load: `tests/e2e/run --lab --nodes 5 operations`."""

import json
import os
import unittest
from typing import Any

from argocd import health
from kube import LAB, ROOT, lab, run, wait_for, workers
from search import ClusterTest, Traffic, corpus

CLUSTER = "searchcluster/sakuin"


@unittest.skipUnless(LAB, "needs --lab")
class Operations(ClusterTest):
    def status(self) -> Any:
        return self.kube.get(CLUSTER)["status"]

    def uids(self) -> set[str]:
        return {pod["metadata"]["uid"] for pod in self.cluster.pods().values()}

    def claims(self) -> dict[str, str]:
        items = self.kube.get("pvc")["items"]
        return {
            it["metadata"]["name"]: it["spec"]["resources"]["requests"]["storage"] for it in items
        }

    def test_1_shards_and_replicas(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        with Traffic(self.cluster, "code"):
            for shards in (7, 2):
                self.kube.patch("searchindex/code", shards=shards)
                self.kube.condition("code", "Sharded", "Sharded", f"has {shards} shards")
            for replicas in (2, 0, 1):
                self.kube.kubectl("scale", "searchindex/code", f"--replicas={replicas}")
                self.kube.condition("code", "Replicated", "Replicated", f"All {2 + 2 * replicas} ")
        self.assertEqual(health(self.kube.get("searchindex/code")), "Healthy")
        self.assertIn("Building 7 shards", self.kube.kubectl("describe", "searchindex/code"))

    def test_2_an_upgrade_brings_its_crds_and_a_bad_image_stops_after_one_pod(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.cluster.create("sole", shards=2, replicas=0)
        crd, field = "crd/searchclusters.sakuin.dev", "/spec/versions/0/subresources/scale"
        run(
            "kubectl",
            "patch",
            crd,
            "--type=json",
            "--patch",
            json.dumps([{"op": "remove", "path": field}]),
        )
        before = self.uids()
        with Traffic(self.cluster, "code", "sole"):
            setting = "--set=cluster.podTemplate.metadata.labels.release=next"
            self.kube.helm(
                "upgrade", "sakuin", str(ROOT / "charts/sakuin"), "--reuse-values", setting
            )
            wait_for("the first restart", lambda: self.uids() != before)
            self.cluster.create("meanwhile", shards=3, replicas=1)
            wait_for("every pod to be replaced", lambda: not self.uids() & before)
            self.cluster.wait_for_pods(3)
            self.kube.wait(CLUSTER, "UpToDate")
            self.assertIn("scale", self.kube.get(crd)["spec"]["versions"][0]["subresources"])

            before = self.uids()
            self.kube.patch(CLUSTER, image="localhost/missing:1")
            wait_for("one pod to be replaced", lambda: self.uids() - before)
            self.cluster.expect_condition("UpToDate", "WaitingForPod")
            self.assertEqual(health(self.kube.get(CLUSTER)), "Progressing")
            self.kube.patch(CLUSTER, image=os.environ["E2E_IMAGE"])
            self.cluster.wait_for_pods(3)
            self.kube.wait(CLUSTER, "UpToDate")
            self.assertEqual(len(self.uids() & before), 2)
        self.cluster.expect_everywhere("meanwhile", corpus())

    def test_3_pods_and_volumes(self) -> None:
        self.cluster.create("code", shards=4, replicas=1)
        self.cluster.create("retained", shards=4, replicas=0)
        before = self.uids()
        with Traffic(self.cluster, "code"):
            self.kube.patch(CLUSTER, storage={"size": "11Gi"})
            self.cluster.expect_condition("Storage", "CannotExpand")
            self.assertEqual(health(self.kube.get(CLUSTER)), "Degraded")
            self.kube.kubectl("scale", CLUSTER, "--replicas=4")
            for index in ("code", "retained"):

                def has_share(index: str = index) -> bool:
                    return "sakuin-3" in self.cluster.holders(index)

                wait_for("the new pod to take its share", has_share)
            self.assertEqual(sorted(self.claims().values()), ["10Gi", "10Gi", "10Gi", "11Gi"])

            self.kube.remove("searchindex/retained")
            wait_for("the index to be listed", lambda: self.status()["retainedIndices"][0]["bytes"])
            run(
                "kubectl",
                "patch",
                "storageclass/standard",
                "--patch",
                '{"allowVolumeExpansion":true}',
            )
            self.kube.kubectl("scale", CLUSTER, "--replicas=3")
            wait_for("the pod and its claim to go", lambda: len(self.claims()) == 3)
        self.assertEqual((self.uids(), set(self.claims().values())), (before, {"11Gi"}))
        self.kube.apply("SearchIndex", "retained", shards=4, replicas=0)
        self.cluster.expect_everywhere("retained", corpus())

        self.kube.remove("searchindex/retained")
        command = wait_for("the way to purge it", lambda: self.status()["retainedIndices"])
        self.kube.kubectl(*command[0]["purge"].split()[1:])
        wait_for("the purge", lambda: len(self.kube.get("shardmaps")["items"]) == 1)
        with self.assertRaisesRegex(AssertionError, "cannot shrink"):
            self.kube.patch(CLUSTER, storage={"size": "10Gi"})

    def test_4_every_node_is_drained_in_turn(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.cluster.create("sole", shards=3, replicas=0)
        with Traffic(self.cluster, "code", "sole"):
            for node in (it["metadata"]["name"] for it in workers()):
                run("kubectl", "drain", node, "--ignore-daemonsets", "--timeout=150s")
                run("kubectl", "uncordon", node)

    def test_5_with_no_operator_the_budget_still_keeps_the_last_copy(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        wait_for("the budget", lambda: self.kube.get("pdb/sakuin")["status"]["disruptionsAllowed"])
        operator, node = "deployment/sakuin-operator", self.cluster.node_of("sakuin-1")
        self.kube.kubectl("scale", operator, "--replicas=0")
        run("kubectl", "drain", node, "--ignore-daemonsets", "--timeout=150s")
        self.assertRaisesRegex(AssertionError, "disruption budget", self.kube.evict, "sakuin-2")
        run("kubectl", "uncordon", node)
        wait_for("the budget to open", lambda: self.kube.evict("sakuin-2"))
        self.kube.kubectl("scale", operator, "--replicas=1")
        self.cluster.wait_for_pods(3)
        self.cluster.expect_everywhere("code", corpus())

    def test_6_a_pod_whose_node_is_gone_gets_a_new_volume(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        operator = self.kube.get("pods", "--selector=app.kubernetes.io/component=operator")
        spared = {it["spec"]["nodeName"] for it in operator["items"]}
        pod = next(it for it in self.cluster.pods() if self.cluster.node_of(it) not in spared)
        node = self.cluster.node_of(pod)
        lab("node-stop", node)
        run("kubectl", "delete", "node", node)
        self.kube.remove("pod", pod, force=True)
        self.cluster.expect_condition("Storage", "VolumeLost", "after rebuildAfterSeconds")
        self.kube.patch(CLUSTER, rebuildAfterSeconds=1)
        self.cluster.wait_for_pods(3)
        self.cluster.expect_everywhere("code", corpus())
