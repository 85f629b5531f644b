"""The manual's commands for Kubernetes, as written, and what the result shows to Prometheus.

It runs last, because the operators that it installs watch every namespace.
"""

import json
import os
import re
import shutil
import socket
import tempfile
import textwrap
import unittest
from pathlib import Path

import bucket
from kube import LAB, ROOT, Namespace, run, wait_for
from manual import KubeShell
from pages import Block, blocks, kubernetes_pages
from search import Cluster, purge_indices

# The page on upgrades needs an older release, and is run by the upgrade test.
ELSEWHERE = ("README.md", "docs/guides/upgrades.md")
FIRST, BACKUPS = "docs/guides/kubernetes.md", "docs/guides/backups.md"


class Walkthrough(unittest.TestCase):
    kube: Namespace
    shell: KubeShell

    @classmethod
    def prepare(cls, namespace: str, words: dict[str, str]) -> None:
        # Fails if the port is taken, so that the commands cannot reach some other server.
        socket.create_server(("127.0.0.1", 9200)).close()
        cls.kube = Namespace(namespace)
        cls.addClassCleanup(cls.kube.delete)
        cls.addClassCleanup(cls.kube.helm, "uninstall", "sakuin", "--ignore-not-found")
        repository, tag = os.environ["E2E_IMAGE"].rsplit(":", 1)
        words = {**words, "REPOSITORY": repository, "TAG": tag}
        folder = cls.enterClassContext(tempfile.TemporaryDirectory())
        cls.shell = KubeShell(cls.kube, Path(folder), words)


class Manual(Walkthrough):
    """Every page, on the release that the first one installs."""

    @classmethod
    def setUpClass(cls) -> None:
        # The test's cluster has no Kubernetes node for a fourth pod.
        words = {"SHARD:TERM:POD": "0:0:sakuin-0", "--replicas=": "--dry-run=server --replicas="}
        if LAB:
            endpoint = f"cluster.backups.s3.endpoint={cls.enterClassContext(bucket.serve())}"
            words["cluster.backups.s3.region="] = f"{endpoint},cluster.backups.s3.region="
        cls.prepare("e2e-manual", words)

    def test_every_block_runs_or_says_why_not(self) -> None:
        [connect] = [it.script for it in blocks(FIRST) if "port-forward" in it.script]
        others = set(kubernetes_pages()) - {*ELSEWHERE, FIRST, BACKUPS}
        # Only the lab has a bucket. That page is last, since it ends by restoring over everything.
        for page in [FIRST, *sorted(others), *([BACKUPS] if LAB else [])]:
            for block in (it for it in blocks(page) if not (it.skip_reason or it.is_marked_local)):
                # Only a run that built the programs has the command.
                if "sakuin check" in block.script and "SAKUIN_BIN" not in os.environ:
                    continue
                if "include_global_state" in block.script:
                    self.lose_the_indices()
                needs_connection = "$PASSWORD" in block.script and "PASSWORD=" not in block.script
                try:
                    self.shell.run(block, after=connect if needs_connection else "")
                except AssertionError:
                    print(self.kube.describe())
                    raise

    def lose_the_indices(self) -> None:
        client = Cluster(self.kube).service()
        for stream in client.ok("GET", "/_data_stream")["data_streams"]:
            client.ok("DELETE", f"/_data_stream/{stream['name']}")
        purge_indices(self.kube)


class Readme(Walkthrough):
    @classmethod
    def setUpClass(cls) -> None:
        cls.prepare("e2e-readme", {"charts/sakuin": os.environ.get("E2E_CHART", "charts/sakuin")})
        # tests/readme runs the others.
        for block in blocks("README.md"):
            if re.search("helm |kubectl ", block.script):
                cls.shell.run(block)

    def test_the_charts_notes_list_the_index(self) -> None:
        lines = re.findall(r"(?m)^  .*\n", self.kube.helm("get", "notes", "sakuin"))
        printed = self.shell.run(Block("the notes", textwrap.dedent("".join(lines))))
        self.assertRegex(printed, r"open +books")

    def operator_metrics(self) -> str:
        [pod] = self.kube.get("pods", "--selector=app.kubernetes.io/component=operator")["items"]
        path = f"/api/v1/namespaces/{self.kube.name}/pods/{pod['metadata']['name']}:8081/proxy"
        return run("kubectl", "get", f"--raw={path}/metrics")

    def test_the_index_is_served_and_so_is_the_console(self) -> None:
        cluster = Cluster(self.kube)
        wait_for("the Service to answer", lambda: cluster.service().ok("GET", "/books/_count"))
        self.assertIn("/_ui/main.js", cluster.service().fetch("GET", "/_ui")[1])

        def zones() -> bool:
            pods = cluster.service().ok("GET", "/_ui/overview")["pods"]
            return any(pod["zone"] and pod["answers"] for pod in pods)

        wait_for("the console to know a pod's zone", zones)

    def test_the_operator_has_every_metric_that_its_alerts_ask_for(self) -> None:
        metrics = self.operator_metrics()
        self.assertIn("\nsakuin_operator_leader 1.0\n", metrics)
        self.assertRegex(metrics, r"\nsakuin_operator_indices [1-9]")
        self.assertRegex(metrics, r'\nsakuin_operator_writes_total\{result="ok"\} [1-9]')
        alerts = (ROOT / "charts/sakuin/monitoring/operator-alerts.yaml").read_text()
        for name in re.findall(r"sakuin_operator_\w+", alerts):
            self.assertIn(f"\n{name}", metrics)

    @unittest.skipUnless(shutil.which("promtool"), "needs promtool")
    def test_promtool_accepts_the_operators_metrics(self) -> None:
        self.assertEqual(run("promtool", "check", "metrics", stdin=self.operator_metrics()), "")

    def test_both_programs_log_json(self) -> None:
        for source, message in {
            "deployment/sakuin-operator": "leading",
            "sakuin-0": "serving",
        }.items():
            lines = [json.loads(line) for line in self.kube.kubectl("logs", source).splitlines()]
            self.assertIn(("INFO", message), [(it["level"], it.get("message")) for it in lines])
