"""Objects that are deleted or restored, volumes that are wiped, and nodes that are drained."""

import json

from kube import run, wait_for
from search import ClusterTest, corpus


class Objects(ClusterTest):
    def test_a_deleted_index_comes_back_unless_its_policy_is_delete(self) -> None:
        self.cluster.create("code", shards=3)
        self.kube.remove("searchindex", "code")
        client = self.cluster.service()
        wait_for("the index to go", lambda: client.send("GET", "/code")[0] == 404)

        self.kube.apply("SearchIndex", "code", shards=3, deletionPolicy="Delete")
        self.kube.wait("searchindex/code", "Replicated")
        self.cluster.expect_everywhere("code", corpus())

        self.kube.remove("searchindex", "code")
        self.kube.apply("SearchIndex", "code", shards=3)
        self.kube.wait("searchindex/code", "Replicated")
        self.cluster.expect_everywhere("code", {})
        wait_for("the tombstone to go", lambda: len(self.kube.get("shardmaps")["items"]) == 1)

    def test_a_deleted_shard_map_is_rebuilt_while_the_pods_run(self) -> None:
        self.cluster.create("code", shards=3)
        maps = self.kube.kubectl("get", "shardmaps", "-o=json", "--show-managed-fields")
        self.assertNotIn("managedFields", maps, "tracking them slows a failover")
        self.kube.remove("shardmaps")
        wait_for(
            "the adoption", lambda: "Adopted" in self.kube.kubectl("describe", "searchindices")
        )
        self.cluster.expect_everywhere("code", corpus())

    def test_an_old_backup_with_no_status_and_new_uids_finds_the_newest_data(self) -> None:
        self.cluster.create("code", shards=3)
        backup = self.kube.get("searchclusters,searchindices,shardmaps")
        for item in backup["items"]:
            del item["status"]
            kept = ("name", "labels", "annotations")
            item["metadata"] = {key: it for key, it in item["metadata"].items() if key in kept}
        later = {"later": {"added_later": "dynamic field"}}
        self.cluster.service().load("code", later)
        self.cluster.service().load("made-later", later)

        self.kube.remove("searchclusters")
        wait_for("the pods to go", lambda: not self.cluster.pods())
        self.kube.remove("searchindices,shardmaps")
        self.kube.kubectl("create", "--filename=-", stdin=json.dumps(backup))

        self.kube.wait("searchindex/code", "Replicated")
        self.cluster.expect_everywhere("code", corpus() | later)
        found = self.cluster.service().ok("GET", "/code/_count?q=added_later:dynamic")
        self.assertEqual(found["count"], 1)
        status = self.kube.get("searchcluster", "sakuin")["status"]
        self.assertEqual([it["name"] for it in status["retainedIndices"]], ["made-later"])
        self.kube.apply("SearchIndex", "made-later")
        self.cluster.expect_everywhere("made-later", later)

    def test_a_wiped_volume_is_refilled_and_its_sole_copies_wait_for_a_person(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.cluster.create("sole", replicas=0)
        pod = self.cluster.shards("sole")[0]["primary"]["pod"]
        self.kube.remove(f"pvc/data-{pod}", f"pod/{pod}")
        self.cluster.wait_for_pods(3)
        self.cluster.expect_everywhere("code", corpus())
        self.kube.wait("searchindex/code", "Replicated")

        wait_for(
            "the loss to be noticed", lambda: not self.cluster.shards("sole")[0].get("primary")
        )
        advice = self.kube.condition("sole", "Ready", "NoInSyncCopy")
        self.assertEqual(self.cluster.service().ok("GET", "/_cluster/health")["status"], "red")
        command = advice.split("kubectl ")[1].replace("POD", pod)
        self.kube.kubectl(*command.split())
        self.kube.wait("searchindex/sole", "Ready")
        self.cluster.expect_everywhere("sole", {})

    def test_a_drain_moves_sole_copies_first_and_then_the_budget_blocks_more_evictions(
        self,
    ) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.cluster.create("sole", shards=3, replicas=0)
        wait_for("the budget to be held", lambda: self.budget() == 3)
        self.assertRaisesRegex(AssertionError, "disruption budget", self.kube.evict, "sakuin-2")

        node = self.cluster.node_of("sakuin-2")
        self.addCleanup(run, "kubectl", "uncordon", node)
        run("kubectl", "cordon", node)
        wait_for("the eviction", lambda: self.kube.evict("sakuin-2"))
        holders = [it["pod"] for shard in self.cluster.shards("sole") for it in shard["inSync"]]
        self.assertNotIn("sakuin-2", holders)
        self.assertEqual(self.cluster.pod("sakuin-0").documents("sole"), corpus())
        self.assertRaisesRegex(AssertionError, "disruption budget", self.kube.evict, "sakuin-0")

    def budget(self) -> int:
        return int(self.kube.get("pdb", "sakuin")["spec"]["minAvailable"])
