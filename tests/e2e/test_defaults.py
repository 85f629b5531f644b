"""Default sizes, the Service and account that a cluster asks for, Argo CD and OpenShift."""

import json
import random
import unittest
from typing import Any

from kube import ROOT, run, wait_for
from search import Cluster, ClusterTest, shared, team

INSTANCE = "app.kubernetes.io/instance"
OPERATOR = "--selector=app.kubernetes.io/component=operator"


class Defaults(ClusterTest):
    def test_every_pod_has_a_memory_limit_that_it_requests_and_budgets_by(self) -> None:
        for pod in [*self.cluster.pods().values(), *self.kube.get("pods", OPERATOR)["items"]]:
            resources = pod["spec"]["containers"][0]["resources"]
            self.assertEqual(resources["requests"]["memory"], resources["limits"]["memory"])
        metrics = self.cluster.pod("sakuin-0").fetch("GET", "/_metrics")[1]
        self.assertRegex(metrics, rf"\nsakuin_memory_limit_bytes {1 << 30}\b")

    def test_argo_cd_would_track_no_object_that_the_operator_creates(self) -> None:
        kinds = "secrets,pvc,pods,statefulsets,services,pdb,serviceaccounts,roles,rolebindings"
        made = self.kube.get(kinds, self.cluster.selector)["items"]
        self.assertEqual(len({it["kind"] for it in made}), len(kinds.split(",")))
        tracked = [it["metadata"] for it in made if INSTANCE in it["metadata"]["labels"]]
        self.assertEqual(tracked, [])

    def test_a_manifest_that_empties_its_mappings_and_settings_is_accepted(self) -> None:
        manifest = {"apiVersion": "sakuin.dev/v1alpha1", "kind": "SearchIndex"}
        full = {
            "mappings": {"properties": {"title": {"type": "text"}}},
            "settings": {"index": {"refresh_interval": "5s"}},
        }
        emptied: Any = {"mappings": {"properties": {}}, "settings": {"index": {}}}
        specs: list[Any] = [full, emptied, full, {"mappings": {}, "settings": None}, full, {}]
        for spec in specs:
            text = json.dumps(manifest | {"metadata": {"name": "emptied"}, "spec": spec})
            self.kube.kubectl("apply", "--server-side", "--filename=-", stdin=text)

            def verdict() -> str | None:
                index = self.kube.get("searchindex", "emptied")
                found = {it["type"]: it for it in index["status"]["conditions"]}["Accepted"]
                is_current = found["observedGeneration"] == index["metadata"]["generation"]
                return f"{found['status']}: {found['message']}" if is_current else None

            self.assertRegex(wait_for("a verdict", verdict), "^True", spec)


class OwnCluster(unittest.TestCase):
    """A cluster of one pod, from a manifest that leaves nearly everything out."""

    def test_the_chart_leaves_the_ids_to_openshift(self) -> None:
        command = ["helm", "template", str(ROOT / "charts/sakuin")]
        self.assertEqual(run(*command).count("runAsUser: 65532"), 2)
        self.assertNotIn("65532", run(*command, "--api-versions=security.openshift.io/v1"))
        self.assertRaisesRegex(AssertionError, "kubeVersion", run, *command, "--kube-version=1.28")

    def test_it_fits_its_volume_and_follows_its_manifest_and_its_namespace(self) -> None:
        shared()
        self.kube, self.cluster = team(), Cluster(team(), "small")
        self.addCleanup(
            self.kube.kubectl, "delete", "sakuin,shardmaps,pvc", "--all", "--wait=false"
        )
        self.addCleanup(self.kube.remove, "searchcluster", "small")
        # As release 0.1 made it.
        self.kube.put_secret("small-admin", {"password": "from the old release"})
        self.kube.kubectl(
            "label", "secret/small-admin", "sakuin.dev/cluster=small", f"{INSTANCE}=small"
        )
        try:
            self.roll_out()
            self.assertNotIn(INSTANCE, self.kube.get("secret", "small-admin")["metadata"]["labels"])
            self.assertEqual(self.cluster.access.user, "admin:from the old release")
            resources = self.cluster.pods()["small-0"]["spec"]["containers"][0]["resources"]
            self.assertEqual([it["memory"] for it in resources.values()], ["1Gi", "1Gi"])
            self.check_the_service()
            self.check_an_index_splits_and_opens_under_other_ids()
        except AssertionError:
            print(self.kube.describe())
            raise

    def roll_out(self, **spec: object) -> None:
        # The shard size is what release 0.1 stored by default.
        small = {"pods": {"max": 1}, "storage": {"size": "5Mi"}, "shardSizeMiB": 20480}
        manifest = {"apiVersion": "sakuin.dev/v1alpha1", "kind": "SearchCluster"}
        text = json.dumps(manifest | {"metadata": {"name": "small"}, "spec": small | spec})
        self.kube.kubectl("apply", "--server-side", "--filename=-", stdin=text)
        script = [str(ROOT / "examples/wait-for-rollout.sh"), "small", f"-n{self.kube.name}"]
        run("env", "OPERATOR=e2e/sakuin-operator", "TIMEOUT=180", *script)

    def check_the_service(self) -> None:
        annotations = {"example.com/scheme": "internal"}
        for options, expected in [
            ({"type": "NodePort", "annotations": annotations}, ("NodePort", annotations)),
            ({"annotations": {}}, ("ClusterIP", None)),
        ]:
            self.roll_out(service=options)
            service = self.kube.get("service", "small")
            found = (service["spec"]["type"], service["metadata"].get("annotations"))
            self.assertEqual(found, expected)
        with self.assertRaisesRegex(AssertionError, "spec.service.annotations"):
            self.roll_out(service={"annotations": {"not a key": ""}})

    def check_an_index_splits_and_opens_under_other_ids(self) -> None:
        mappings = {
            "properties": {"noise": {"type": "keyword", "index": False, "doc_values": False}}
        }
        self.kube.apply("SearchIndex", "grown", shards="auto", replicas=0, mappings=mappings)
        self.kube.wait("searchindex/grown", "Ready")
        noise = random.Random(0)
        documents = {str(key): {"noise": noise.randbytes(10_000).hex()} for key in range(200)}
        self.cluster.pod("small-0").load("grown", documents)
        self.cluster.pod("small-0").ok("POST", "/grown/_flush")
        wait_for("the index to split", lambda: len(self.cluster.shards("grown")) > 1)

        key, namespace = "openshift.io/sa.scc.uid-range", f"namespace/{self.kube.name}"
        self.addCleanup(run, "kubectl", "annotate", namespace, f"{key}-")
        run("kubectl", "annotate", namespace, f"{key}=1000680000/10000")
        role = {"example.com/role": "backups"}
        self.roll_out(serviceAccount={"annotations": role})
        account = self.kube.get("serviceaccount", "small-shard-server")
        self.assertEqual(account["metadata"]["annotations"], role)
        context = self.cluster.pods()["small-0"]["spec"]["securityContext"]
        self.assertEqual([context["runAsUser"], context["fsGroup"]], [1000680000] * 2)
        self.cluster.expect_everywhere("grown", documents)
        self.cluster.pod("small-0").load("grown", {"later": {"noise": ""}})
