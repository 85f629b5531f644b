"""The validating webhook, and the events about users, in a release of their own."""

import json
import subprocess
import unittest

from kube import ROOT, Namespace, run, wait_for
from search import Cluster

CHART = str(ROOT / "charts/sakuin")
FIXTURES = ROOT / "tests/fixtures"
NAMESPACE = "e2e-checks"
CONFIGURATION = f"validatingwebhookconfiguration/sakuin.{NAMESPACE}.sakuin.dev"
SIDES = ("--server-side=false", "--server-side=true")


def manifest(kind: str, name: str, spec: str) -> str:
    head = f"apiVersion: sakuin.dev/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}"
    return f"---\n{head}\nspec: {spec}\n"


BAD = manifest("SearchIndexTemplate", "bad", "{priority: 1}")


class Checks(unittest.TestCase):
    kube: Namespace

    @classmethod
    def setUpClass(cls) -> None:
        cls.kube = Namespace(NAMESPACE)
        cls.addClassCleanup(cls.kube.delete)
        cls.kube.install("operator.replicas=2", f"operator.watchNamespaces={{{NAMESPACE}}}")
        cls.addClassCleanup(cls.kube.helm, "uninstall", "sakuin")
        cls.kube.wait("searchcluster/sakuin", "Ready")

    def setUp(self) -> None:
        self.wait_for_refusals()

    def apply(self, text: str, *options: str) -> subprocess.CompletedProcess[str]:
        command = ["kubectl", f"--namespace={NAMESPACE}", "apply", "--filename=-", *options]
        return subprocess.run(
            command, input=text, capture_output=True, text=True, timeout=300, check=False
        )

    def wait_for_refusals(self) -> None:
        self.kube.kubectl("rollout", "status", "deployment/sakuin-operator", "--timeout=3m")
        wait_for("the webhook", lambda: "denied" in self.apply(BAD, "--dry-run=server").stderr)

    def upgrade(self, values: str) -> None:
        self.kube.helm("upgrade", "sakuin", CHART, "--reuse-values", "--no-hooks", "--set", values)

    def rollback(self, revision: str) -> None:
        self.kube.helm("rollback", "sakuin", revision, "--history-max=0")

    def revision(self) -> str:
        return str(json.loads(self.kube.helm("status", "sakuin", "--output=json"))["version"])

    def patch_webhook(self, operation: str, field: str, value: str = "") -> None:
        patch = [{"op": operation, "path": f"/webhooks/0/{field}", "value": value}]
        run("kubectl", "patch", CONFIGURATION, "--type=json", "--patch", json.dumps(patch))

    def test_each_mistake_fails_a_dry_run_with_the_path_of_its_field(self) -> None:
        other_objects = f"--filename={FIXTURES}/mistakes.yaml"
        self.kube.kubectl("apply", other_objects)
        self.addCleanup(self.kube.remove, other_objects)
        lines = (FIXTURES / "mistakes.txt").read_text().splitlines()
        rows = [line.split(" | ") for line in lines if line.startswith("Search")]
        by_schema = sum(line.startswith("Search") for line in lines[: lines.index("# Indices")])
        text = "".join(manifest(row[0], f"bad-{at}", row[1]) for at, row in enumerate(rows))
        for side in SIDES:
            done = self.apply(text, "--dry-run=server", side)
            self.assertEqual(done.stdout, "", "these were admitted")
            # The API server refuses the first ones itself, and in its own words.
            for at, (kind, _, path, _) in list(enumerate(rows))[by_schema:]:
                self.assertIn(f"{kind}/bad-{at}: {path}: ", done.stderr)

    def test_an_object_may_come_before_those_that_it_names(self) -> None:
        text = manifest("SearchAlias", "early", "{cluster: logs, members: [{index: later}]}")
        done = self.apply(text, "--dry-run=server")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertRegex(done.stderr, r"Warning: .*spec\.cluster: .*\[logs\]")
        self.assertRegex(done.stderr, r"Warning: .*spec\.members\[0\]\.index: .*\[later\]")
        self.assertEqual(self.apply(text, "--dry-run=server", "--warnings-as-errors").returncode, 1)

    def test_an_edit_that_conflicts_with_the_index_is_refused(self) -> None:
        self.kube.apply("SearchIndex", "films", replicas=0)
        self.addCleanup(self.kube.remove, "searchindex/films")
        self.kube.wait("searchindex/films", "Ready")
        Cluster(self.kube).pod("sakuin-0").load("films", {"1": {"year": 1954}})
        for side in SIDES:
            for edit, path in [
                ("mappings: {properties: {year: {type: text}}}", "spec.mappings.properties.year"),
                ("indexName: movies", "spec.indexName"),
            ]:
                done = self.apply(
                    manifest("SearchIndex", "films", f"{{replicas: 0, {edit}}}"), side
                )
                self.assertIn(f"denied the request: SearchIndex/films: {path}", done.stderr)
        self.assertEqual(self.kube.get("searchindex/films")["metadata"]["generation"], 1)

    def test_a_manifest_that_would_reshard_retained_data_is_warned_of(self) -> None:
        def retained() -> dict[str, object]:
            listed = self.kube.get("searchcluster/sakuin")["status"]["retainedIndices"]
            return {it["name"]: it["counts"] for it in listed}

        self.kube.apply("SearchIndex", "kept", shards=3, replicas=0)
        self.kube.wait("searchindex/kept", "Ready")
        self.kube.remove("searchindex/kept")
        counts = wait_for("the data to be listed", lambda: retained()["kept"])
        self.assertEqual(counts, {"shards": 3, "replicas": 0})
        done = self.apply(manifest("SearchIndex", "kept", "{replicas: 0}"), "--dry-run=server")
        self.assertRegex(done.stderr, r"Warning: .*spec\.shards: .* has 3, and would get 1")
        self.assertNotIn("spec.replicas", done.stderr)

    def test_without_the_operator_mistakes_are_admitted_and_block_no_later_change(self) -> None:
        def bundle() -> str:
            return str(self.kube.get(CONFIGURATION)["webhooks"][0]["clientConfig"]["caBundle"])

        trusted, operators = bundle(), "--selector=app.kubernetes.io/component=operator"
        with self.assertRaisesRegex(AssertionError, r"spec\.limits\.mistyped"):
            self.upgrade("cluster.limits.mistyped=1")
        self.upgrade("operator.replicas=0")
        self.assertEqual(bundle(), trusted)
        wait_for("the operator to go", lambda: not self.kube.get("pods", operators)["items"])
        self.kube.apply("SearchIndexTemplate", "old", priority=1)
        self.upgrade("cluster.limits.mistyped=1")

        # Now whatever is sent to the webhook fails.
        self.patch_webhook("replace", "failurePolicy", "Fail")
        wait_for(
            "the policy", lambda: "failed calling" in self.apply(BAD, "--dry-run=server").stderr
        )
        client = Cluster(self.kube).pod("sakuin-0")
        for pattern in ("created-*", "changed-*"):
            client.ok("PUT", "/_index_template/by-rest", {"index_patterns": [pattern]})
        self.kube.kubectl("label", "searchindextemplate/old", "team=search")
        self.patch_webhook("replace", "failurePolicy", "Ignore")

        self.patch_webhook("remove", "clientConfig/caBundle")
        self.upgrade("operator.replicas=2")
        self.wait_for_refusals()
        self.assertEqual(bundle(), trusted)
        self.kube.patch("searchindextemplate/old", priority=2)
        self.kube.remove("searchindextemplate/old")
        self.upgrade("cluster.rebuildAfterSeconds=301")
        mistaken = self.revision()
        self.rollback("1")
        self.upgrade("cluster.rebuildAfterSeconds=302")
        # First from a later revision, and then from an earlier one.
        for _ in range(2):
            self.assertNotIn("mistyped", self.kube.get("searchcluster/sakuin")["spec"]["limits"])
            self.rollback(mistaken)
            self.assertIn("mistyped", self.kube.get("searchcluster/sakuin")["spec"]["limits"])
            self.rollback("1")

    def test_the_chart_renders_the_same_each_time_and_passes_the_check(self) -> None:
        def check(*options: str) -> str:
            rendered = run("helm", "template", "sakuin", CHART, *options)
            command = ("--", "/usr/local/bin/sakuin", "check", "-")
            return self.kube.kubectl("exec", "--stdin", "sakuin-0", *command, stdin=rendered)

        self.assertEqual(*(run("helm", "template", "sakuin", CHART) for _ in range(2)))
        self.assertIn("Checked 1 object, and found 0 errors", check("--include-crds"))
        with self.assertRaisesRegex(AssertionError, r"spec\.resources\.limits\.memory"):
            check("--set=cluster.resources.limits.memory=2GB")

    def test_a_faulty_user_makes_an_event_that_quotes_no_password(self) -> None:
        faulty = "password: hunter2\nroles: [{indices: [a], rights: [hunter2]}]"
        self.kube.put_secret("sakuin-users", {"ann": faulty, "bob": "hunter2", "cy": "apiKey: x"})
        # Changing the cluster triggers a reconcile, without waiting for the periodic one.
        self.kube.kubectl("annotate", "searchcluster/sakuin", "example.com/users=changed")

        def notes() -> list[str] | None:
            selector = "--field-selector=reason=InvalidUser,involvedObject.kind=SearchCluster"
            found = sorted(it["message"] for it in self.kube.get("events", selector)["items"])
            return found if len(set(found)) >= 2 else None

        ann, bob = sorted(set(wait_for("the events", notes)))
        self.assertIn("[ann] of the Secret sakuin-users is left out: line 2", ann)
        self.assertIn("[bob]", bob)
        self.assertNotIn("hunter2", self.kube.kubectl("get", "events", "--output=json"))
