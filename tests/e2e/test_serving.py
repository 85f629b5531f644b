"""Basic use: declaring an index with kubectl, changing its replicas, and searching any pod."""

from kube import ROOT, wait_for
from search import Cluster, ClusterTest, Writer, corpus, team

QUERIES = [
    {"query": {"match": {"text": "primary shard"}}, "size": 30},
    {"query": {"range": {"lines": {"gte": 100}}}, "sort": [{"lines": "desc"}, "path"], "from": 5},
]
MAPPINGS = {"properties": {"path": {"type": "keyword"}, "text": {"type": "text"}}}


class Serving(ClusterTest):
    def expect_copies(self, index: str, copies: int) -> None:
        """Each shard has this many copies, each on a node of its own."""
        self.kube.wait(f"searchindex/{index}", "Replicated")
        nodes = {name: pod["spec"].get("nodeName") for name, pod in self.cluster.pods().items()}
        rows = self.cluster.service().ok("GET", f"/_cat/shards/{index}?format=json")
        for shard in self.cluster.shards(index):
            holders = [copy["pod"] for copy in shard["inSync"]]
            self.assertEqual(len(holders), copies)
            self.assertEqual(len({nodes[pod] for pod in holders}), copies)
            started = [
                it for it in rows if (it["shard"], it["state"]) == (str(shard["id"]), "STARTED")
            ]
            self.assertCountEqual([row["node"] for row in started], holders)

    def test_an_index_is_placed_apart_and_every_pod_gives_the_same_answer(self) -> None:
        self.cluster.create("code", shards=3, replicas=1, mappings=MAPPINGS)
        self.expect_copies("code", 2)
        self.cluster.expect_everywhere("code", corpus())
        for query in QUERIES:
            clients = [self.cluster.pod(name) for name in self.cluster.pods()]
            first, *others = (it.ok("POST", "/code/_search", query)["hits"] for it in clients)
            self.assertTrue(first["hits"])
            self.assertEqual(others, [first, first])

        row = self.kube.kubectl("get", "searchindex", "code", "--no-headers").split()
        self.assertEqual(row[:5], ["code", "sakuin", "3", "1", "green"])
        self.assertIn("Placed shard 0 on [", self.kube.kubectl("describe", "searchindex", "code"))
        self.assertNotIn(
            "lines", self.kube.get("searchindex", "code")["spec"]["mappings"]["properties"]
        )

    def test_replicas_can_be_changed_even_past_what_the_nodes_can_hold(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.kube.patch("searchindex/code", replicas=2)
        self.expect_copies("code", 3)

        self.kube.patch("searchindex/code", replicas=3)
        message = self.kube.condition("code", "Replicated", "Unplaced", "cannot be scheduled")
        self.assertIn("3 of 12 copies are unplaced", message)
        self.kube.wait("searchindex/code", "Ready")
        advice = "TooManyReplicas"
        wait_for("advice", lambda: advice in str(self.kube.get("searchcluster/sakuin")["status"]))
        wait_for("its event", lambda: advice in self.kube.kubectl("get", "events"))
        self.cluster.service().load("code", corpus())

        self.kube.patch("searchindex/code", replicas=0)
        self.expect_copies("code", 1)
        wait_for("the pod with no node to go", lambda: len(self.cluster.pods()) == 3)
        self.cluster.expect_everywhere("code", corpus())

    def test_every_document_outlives_every_pod(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.kube.remove("pods")
        self.cluster.wait_for_pods(3)
        self.cluster.expect_everywhere("code", corpus())
        self.expect_copies("code", 2)

    def test_a_pod_that_is_deleted_fails_no_write_though_there_is_no_operator(self) -> None:
        self.cluster.create("code", shards=3, replicas=1)
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=0")
        with Writer(self.cluster.pod("sakuin-0"), "code") as writer:
            self.kube.remove("pod", "sakuin-1")
            writer.wait_for_more()
            self.cluster.pod("sakuin-0").ok("PUT", "/code/_doc/new", {"new_field": 1})
        self.assertEqual((writer.failures, writer.lost(self.cluster.pod("sakuin-2"))), ([], []))
        self.kube.kubectl("scale", "deployment/sakuin-operator", "--replicas=1")

    def test_rest_and_kubectl_change_the_same_objects(self) -> None:
        client = self.cluster.pod("sakuin-0")
        self.kube.kubectl("apply", f"--filename={ROOT}/examples/books.yaml")
        self.kube.wait("searchindex/books", "Ready")
        status, refusal = client.send("DELETE", "/books")
        self.assertEqual(status, 409)
        self.assertIn("SearchIndex [books]", refusal)

        client.ok("PUT", "/by_rest", {"settings": {"number_of_shards": 2}, "aliases": {"too": {}}})
        specs = [it["spec"] for it in self.kube.get("searchindices")["items"]]
        self.assertIn(("by_rest", 2), [(it.get("indexName"), it["shards"]) for it in specs])
        client.ok("DELETE", "/by_rest")
        self.assertEqual(self.kube.kubectl("get", "searchindices", "--output=name").count("\n"), 1)

        with self.assertRaisesRegex(AssertionError, "spec.shards"):
            self.kube.patch("searchindex/books", shards=0)
        self.kube.kubectl("annotate", "searchindex/books", "sakuin.dev/on-mistake=warn")
        self.kube.patch("searchindex/books", mappings={"properties": {"year": {"type": "text"}}})
        self.kube.condition("books", "Accepted", "Refused", "year")
        # A refused spec would keep the index from being purged after the test.
        self.kube.patch("searchindex/books", mappings={"properties": {"year": {"type": "integer"}}})

    def test_a_team_runs_its_own_cluster_in_another_namespace(self) -> None:
        self.cluster.create("code")
        theirs = Cluster(team(), "search")
        theirs.namespace.kubectl("apply", f"--filename={ROOT}/examples/cluster.yaml")
        theirs.namespace.apply("SearchIndex", "code", shards=2)
        theirs.namespace.wait("searchindex/code", "Replicated")
        wait_for("their Service to answer", lambda: theirs.service().ok("GET", "/code"))
        theirs.service().load("code", {"1": {"path": "theirs"}})

        theirs.expect_everywhere("code", {"1": {"path": "theirs"}})
        self.cluster.expect_everywhere("code", corpus())
        account = "--as=system:serviceaccount:e2e-team:search-shard-server"
        with self.assertRaisesRegex(AssertionError, "forbidden"):
            self.kube.kubectl("get", "searchindices", account)
        theirs.namespace.remove("searchcluster", "search")
        wait_for("their pods to go", lambda: not theirs.pods())
