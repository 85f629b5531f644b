"""Conflicts between manifests and REST changes, and the status conditions that result."""

import contextlib
import dataclasses
import json
import time
from typing import Any

from argocd import health
from kube import CLIENT_SIDE, REPLACE, SERVER_SIDE, Namespace, wait_for
from search import Client, ClusterTest, Writer, corpus, team

FLUX = (*SERVER_SIDE, "--field-manager=kustomize-controller")
# About how long a takeover lasts, so that requests meet each of its steps.
TAKEOVER_SECONDS = 2


def force_apply(namespace: Namespace, kind: str, name: str, **spec: Any) -> None:
    """Applies a manifest even if the webhook finds mistakes in it, as when the operator is down."""
    metadata = {"name": name, "annotations": {"sakuin.dev/on-mistake": "warn"}}
    manifest = {"apiVersion": "sakuin.dev/v1alpha1", "kind": kind, "metadata": metadata}
    namespace.kubectl(*SERVER_SIDE, "--filename=-", stdin=json.dumps({**manifest, "spec": spec}))


class Manifests(ClusterTest):
    def setUp(self) -> None:
        super().setUp()
        self.client = self.cluster.service()

    def tearDown(self) -> None:
        kinds = "searchaliases,searchindextemplates,searchrepositories,searchsnapshots"
        self.kube.remove(f"{kinds},searchsnapshotschedules,searchscripts")

    def assert_declared(self, method: str, path: str, body: Any = None) -> None:
        status, reply = self.client.fetch(method, path, body)
        self.assertEqual(status, 409, f"{method} {path}: {reply}")
        self.assertIn("declared_resource_exception", reply)

    def columns(self, index: str) -> dict[str, str]:
        names, values = self.kube.kubectl("get", "searchindex", index).splitlines()
        return dict(zip(names.split(), values.split(), strict=False))

    def test_rest_does_not_purge_an_index_however_its_manifest_was_applied(self) -> None:
        ways: dict[str, tuple[tuple[str, ...], dict[str, Any]]] = {
            "c1": (CLIENT_SIDE, {"deletionPolicy": "Retain"}),
            "c2": (SERVER_SIDE, {"deletionPolicy": "Retain"}),
            "c3": (FLUX, {}),
            "c4": ((*SERVER_SIDE, "--field-manager=helm"), {"replicas": 2}),
            "c5": (REPLACE, {}),
        }
        for name, (command, spec) in ways.items():
            self.client.load(name, {"1": {"path": name}})
            self.kube.submit(command, "SearchIndex", name, **spec)
            self.assert_declared("DELETE", f"/{name}")
        self.assert_declared("POST", "/_aliases", {"actions": [{"remove_index": {"index": "c3"}}]})
        self.assert_declared("PUT", "/c2/_settings", {"number_of_replicas": 0})
        self.assert_declared("PUT", "/c2/_settings", {"auto_expand_replicas": "0-all"})

        # REST had to give the object another name than a person would.
        self.client.load("c_6", {"1": {"path": "c_6"}})
        self.kube.submit(SERVER_SIDE, "SearchIndex", "c6", indexName="c_6")
        until = time.monotonic() + TAKEOVER_SECONDS
        while time.monotonic() < until:
            self.assert_declared("DELETE", "/c_6")
        self.kube.condition("c6", "Ready", "Serving")
        for name in (*ways, "c_6"):
            self.cluster.expect_everywhere(name, {"1": {"path": name}})

        self.client.load("edited", {"1": {}})
        self.kube.kubectl("scale", "searchindex/edited", "--replicas=0")
        self.kube.patch("searchindex/edited", shards=2)
        self.client.ok("DELETE", "/edited")

    def test_a_takeover_keeps_what_rest_set_except_the_deletion_policy(self) -> None:
        settings = {"refresh_interval": "5s", "max_result_window": 20000, "number_of_shards": 2}
        for name, command in {"first": SERVER_SIDE, "second": CLIENT_SIDE}.items():
            self.client.ok("PUT", f"/{name}", {"settings": settings})
            self.client.ok("PUT", f"/{name}/_settings", {"max_result_window": 30000})
            self.kube.patch(f"searchindex/{name}", deletionPolicy="Delete")

            self.kube.submit(command, "SearchIndex", name, settings={"refresh_interval": "9s"})

            def spec(name: str = name) -> Any:
                return self.kube.get("searchindex", name)["spec"]

            wait_for("the takeover", lambda: spec()["deletionPolicy"] == "Retain")
            self.assertEqual(spec()["settings"], {"refresh_interval": "9s"})
            self.kube.condition(name, "Accepted", "Accepted")
            self.assert_declared("PUT", f"/{name}/_settings", {"refresh_interval": "1s"})
            found = self.client.ok("GET", f"/{name}/_settings")[name]["settings"]["index"]
            self.assertEqual([found[key] for key in settings], ["9s", "30000", "2"])
            self.client.ok("PUT", f"/{name}/_settings", {"max_result_window": 40000})

    def test_a_manifest_outranks_an_alias_a_template_and_a_stream_that_rest_made(self) -> None:
        self.client.ok("PUT", "/old", {"aliases": {"shelf": {}}})
        self.client.ok("PUT", "/new")
        template = {"index_patterns": ["events"], "data_stream": {}}
        self.client.ok("PUT", "/_index_template/events", template)
        self.client.ok("PUT", "/_data_stream/events")

        self.kube.submit(FLUX, "SearchAlias", "shelf", members=[{"index": "new"}])
        self.kube.submit(FLUX, "SearchIndexTemplate", "events", patterns=["events"], dataStream={})
        self.kube.submit(FLUX, "SearchAlias", "events", dataStream={})

        self.assert_declared("DELETE", "/_data_stream/events")
        wait_for("the alias", lambda: list(self.client.ok("GET", "/_alias/shelf")) == ["new"])
        self.assert_declared("PUT", "/old/_alias/shelf")
        self.kube.condition("searchindextemplate/events", "Accepted", "Accepted")
        self.assert_declared("PUT", "/_index_template/events", {**template, "priority": 1})
        self.kube.condition("searchalias/events", "Ready", "Serving")

    def test_a_write_brings_a_deleted_index_back_as_it_was(self) -> None:
        spec = {"shards": 5, "replicas": 2, "settings": {"refresh_interval": "2s"}}
        self.cluster.create("code", **spec)
        template = {"settings": {"number_of_shards": 2, "refresh_interval": "7s"}}
        self.client.ok(
            "PUT", "/_index_template/code", {"index_patterns": ["code"], "template": template}
        )
        before = [shard["id"] for shard in self.cluster.shards("code")]
        with Writer(self.client, "code") as writer:
            self.kube.remove("searchindex", "code")
            self.kube.condition("code", "Replicated", "Replicated", "15 copies")
            writer.wait_for_more()
            found = self.client.ok("GET", "/code/_settings")["code"]["settings"]["index"]
            keys = ("number_of_shards", "number_of_replicas", "refresh_interval")
            self.assertEqual([found[key] for key in keys], ["5", "2", "2s"])

            self.kube.submit(SERVER_SIDE, "SearchIndex", "code", **spec)
            self.kube.condition("code", "Accepted", "Accepted")
        self.assert_declared("DELETE", "/code")
        self.assertEqual([shard["id"] for shard in self.cluster.shards("code")], before)
        self.assertEqual(writer.lost(self.client), [])

    def test_no_write_gets_a_404_as_its_index_is_deleted_and_applied_again(self) -> None:
        spec = {"shards": 2, "replicas": 1}
        self.cluster.create("code", **spec)
        with contextlib.ExitStack() as stack:
            writers = [stack.enter_context(Writer(self.client, "code")) for _ in range(3)]
            for _ in range(4):
                self.kube.remove("searchindex", "code")
                self.kube.submit(SERVER_SIDE, "SearchIndex", "code", **spec)
                writers[0].wait_for_more()
        for writer in writers:
            self.assertEqual([it for it in writer.failures if ": 503 " not in it], [])
            self.assertEqual(writer.lost(self.client), [])

    def test_no_part_of_a_refused_spec_has_any_effect(self) -> None:
        force_apply(self.kube, "SearchIndex", "code", shards=2)
        self.kube.condition("code", "Replicated", "Replicated")
        self.client.load("code", corpus())
        changes = {"shards": 4, "replicas": 5, "deletionPolicy": "Delete"}
        conflict = {"properties": {"lines": {"type": "keyword"}}}

        force_apply(self.kube, "SearchIndex", "code", **changes, mappings=conflict)

        self.kube.condition("code", "Accepted", "Refused", "lines")
        self.kube.condition("code", "Sharded", "Sharded", "2 shards")
        self.kube.condition("code", "Replicated", "Replicated", "4 copies")
        shown = self.columns("code")
        self.assertEqual(
            [shown[it] for it in ("SHARDS", "REPLICAS", "SPEC")], ["2", "1", "Refused"]
        )
        self.assertEqual(self.kube.get("searchcluster/sakuin")["status"]["pods"], 3)
        [shard_map] = self.kube.get("shardmaps")["items"]
        self.assertNotIn("purgeOrder", shard_map["status"])
        self.assertIsNone(shard_map["status"]["table"].get("reshard"))

        force_apply(self.kube, "SearchIndex", "code", shards=3)
        self.kube.condition("code", "Sharded", "Sharded", "3 shards")

    def test_conditions_and_columns_say_what_an_index_does(self) -> None:
        self.cluster.create("code", replicas=0, settings={"auto_expand_replicas": "0-all"})
        self.kube.condition("code", "Replicated", "Replicated", "3 copies")
        self.assertEqual(self.columns("code")["REPLICAS"], "2")

        self.client.ok("POST", "/code/_close")
        self.kube.condition("code", "Ready", "Closed")
        self.assertEqual(self.columns("code")["STATUS"], "Closed")
        self.client.ok("POST", "/code/_open")
        self.client.ok("PUT", "/code/_block/write")
        self.kube.condition("code", "Ready", "Blocked", "index.blocks.write")
        self.client.ok("PUT", "/code/_settings", {"blocks.write": False})
        self.kube.condition("code", "Ready", "Serving")

    def test_a_403_names_the_right_that_is_missing(self) -> None:
        aliases: dict[str, Any] = {"books": {}, "unknown": {}}
        self.client.ok("PUT", "/books-v2", {"aliases": aliases})
        entry = "{password: first, roles: [{indices: [books], rights: [read]}]}"
        self.kube.put_secret("sakuin-users", {"patron": entry})
        # Changing the pod makes the kubelet refresh its mounted Secrets at once.
        self.kube.kubectl("annotate", "--overwrite", "pod/sakuin-0", f"seen={time.time()}")
        admin = self.cluster.pod("sakuin-0")
        patron = Client(admin.url, access=dataclasses.replace(admin.access, user="patron:first"))
        wait_for("the user", lambda: patron.ok("GET", "/"))

        for name, missing in {"books": "books-v2", "unknown": "unknown"}.items():
            for path in ("_search", "_doc/1"):
                status, reply = patron.fetch("GET", f"/{name}/{path}")
                self.assertEqual(status, 403)
                self.assertIn(f"it needs [read] on [{missing}]", reply)

    def test_word_lists_come_from_the_config_map_that_the_cluster_names(self) -> None:
        def write(rules: str) -> None:
            lists = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "lists"}}
            text = json.dumps({**lists, "data": {"alike.txt": rules}})
            self.kube.kubectl("apply", "--filename=-", stdin=text)

        def tokens() -> list[str]:
            reply = self.client.ok("POST", "/shop/_analyze", {"analyzer": "wide", "text": "couch"})
            return [it["token"] for it in reply["tokens"]]

        alike = {"type": "synonym", "synonyms_path": "analysis/alike.txt", "updateable": True}
        wide = {"tokenizer": "standard", "filter": ["alike"]}
        settings = {"analysis": {"filter": {"alike": alike}, "analyzer": {"wide": wide}}}
        self.kube.apply("SearchIndex", "shop", settings=settings)
        self.kube.condition("shop", "Accepted", "Refused", "wordListConfigMap")
        self.addCleanup(self.kube.patch, "searchcluster/sakuin", wordListConfigMap=None)
        self.kube.patch("searchcluster/sakuin", wordListConfigMap="lists")
        self.addCleanup(self.kube.remove, "configmap/lists")
        write("couch => sofa")
        self.kube.wait("searchindex/shop", "Ready")
        self.assertEqual(wait_for("the index to serve", tokens), ["sofa"])
        write("couch => settee")
        self.assertEqual(tokens(), ["sofa"])
        wait_for("a reload", lambda: self.client.ok("POST", "/shop/_reload_search_analyzers"))
        self.assertEqual(tokens(), ["settee"])

    def test_every_kind_shows_its_error_until_that_is_put_right(self) -> None:
        self.client.ok("PUT", "/code")
        valid: dict[str, dict[str, Any]] = {
            "SearchAlias": {"members": [{"index": "code"}]},
            "SearchIndexTemplate": {"patterns": ["nothing-*"]},
            "SearchScript": {"lang": "mustache", "source": "{}"},
        }
        invalid: dict[str, dict[str, Any]] = {
            "SearchAlias": {"members": [{"index": "code", "filter": {"no_such_query": {}}}]},
            "SearchIndexTemplate": {"priority": 1},
            "SearchScript": {"lang": "mustache", "source": "{{#open}}"},
        }
        for kind, spec in valid.items():
            for given, reason, state in (
                (spec, "Accepted", "Healthy"),
                (invalid[kind], "Refused", "Degraded"),
                ({**spec, "cluster": "elsewhere"}, "NoCluster", "Degraded"),
            ):
                force_apply(self.kube, kind, "shelf", **given)
                self.kube.condition(f"{kind}/shelf", "Accepted", reason)
                self.assertEqual(health(self.kube.get(f"{kind}/shelf")), state)
            self.client.ok("GET", "/shelf/_count")
            force_apply(self.kube, kind, "shelf", **spec)
            self.kube.condition(f"{kind}/shelf", "Accepted", "Accepted")

        # This cluster has nowhere to keep a repository, so each has a second error to show.
        backups: list[tuple[str, dict[str, Any], str]] = [
            ("SearchSnapshot", {"repository": "absent"}, "NoRepository"),
            ("SearchSnapshotSchedule", {"repository": "absent", "schedule": "@daily"}, "Failing"),
            ("SearchRepository", {"type": "fs", "location": "here"}, "Unusable"),
        ]
        for kind, spec, reason in backups:
            force_apply(self.kube, kind, "vault", **spec, cluster="elsewhere")
            self.kube.condition(f"{kind}/vault", "Ready", "NoCluster")
            force_apply(self.kube, kind, "vault", **spec)
            self.kube.condition(f"{kind}/vault", "Ready", reason)
            self.assertEqual(health(self.kube.get(f"{kind}/vault")), "Degraded")

    def test_a_cluster_shows_its_error_and_keeps_its_last_accepted_spec(self) -> None:
        kube, name = team(), "searchcluster/picky"
        self.addCleanup(kube.kubectl, "delete", "pvc", "--all", "--wait=false")
        self.addCleanup(kube.remove, name)
        kube.kubectl("create", "service", "clusterip", "picky", "--tcp=80")
        kube.put_secret("picky-ca-key", {"somebody": "else's"})
        force_apply(kube, "SearchCluster", "picky")
        kube.condition(name, "Accepted", "ApplyFailed", "Service picky")
        kube.remove("service", "picky")
        kube.condition(name, "Accepted", "SecretsFailed", "picky-ca-key")
        kube.remove("secret", "picky-ca-key")
        kube.condition(name, "Accepted", "Accepted")

        mistakes: dict[str, dict[str, Any]] = {
            "no.such": {"limits": {"no.such": 1}},
            "nodeSelecter": {"podTemplate": {"spec": {"nodeSelecter": {"a": "b"}}}},
            "Sometimes": {"podTemplate": {"spec": {"dnsPolicy": "Sometimes"}}},
        }
        for named, mistake in mistakes.items():
            force_apply(kube, "SearchCluster", "picky", pods={"min": 2}, **mistake)
            kube.condition(name, "Accepted", "Refused", named)
            self.assertEqual(kube.get(name)["status"]["pods"], 1)
        force_apply(kube, "SearchCluster", "picky", pods={"min": 2})
        kube.condition(name, "Accepted", "Accepted")
        wait_for("the pool to grow", lambda: kube.get(name)["status"]["pods"] == 2)
