"""Snapshots to a claim, a schedule and a restore, all by manifest."""

import json
import unittest

from kube import wait_for
from search import Cluster, corpus, shared, team

NAME = "saver"


class Backups(unittest.TestCase):
    def test_an_index_is_saved_and_restored_under_another_name(self) -> None:
        shared()
        kube, cluster = team(), Cluster(team(), NAME)
        # With one pod, any claim is one that every pod can mount.
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
        claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "vault"}}
        kube.kubectl("apply", "--filename=-", stdin=json.dumps({**claim, "spec": spec}))
        self.addCleanup(kube.kubectl, "delete", "sakuin,shardmaps,pvc", "--all", "--wait=false")
        self.addCleanup(kube.remove, "searchcluster", NAME)
        kube.apply("SearchCluster", NAME, pods={"min": 1, "max": 1}, backups={"claimName": "vault"})
        kube.apply("SearchRepository", "vault", type="fs", location="here")
        try:
            kube.wait("searchrepository/vault", "Ready")
            cluster.create("code", shards=2, replicas=0)
            kube.apply("SearchSnapshot", "once", repository="vault")
            kube.wait("searchsnapshot/once", "Ready")

            source = {"repository": "vault", "snapshot": "once", "index": "code"}
            kube.apply("SearchIndex", "copy", shards=2, replicas=0, restoreFrom=source)
            kube.wait("searchindex/copy", "Restored")
            cluster.expect_everywhere("copy", corpus())

            often = {"repository": "vault", "schedule": "@every 1s", "retention": {"maxCount": 1}}
            kube.apply("SearchSnapshotSchedule", "often", **often)
            schedule = "searchsnapshotschedule/often"
            first = wait_for("a snapshot", lambda: kube.get(schedule)["status"]["lastSuccess"])
            path = f"/_snapshot/vault/{first}"
            wait_for("retention", lambda: cluster.service().send("GET", path)[0] == 404)
            wait_for(
                "its object to go", lambda: first not in kube.kubectl("get", "searchsnapshots")
            )
        except AssertionError:
            print(kube.describe(), kube.kubectl("get", "sakuin", "--output=yaml")[-8000:])
            raise
