"""The README's commands for Kubernetes, as written, and what the result shows to Prometheus.

It runs last, because the operator that it installs watches every namespace.
"""

import json
import os
import re
import shutil
import subprocess
import tempfile
import unittest

from kube import ROOT, Namespace, run, wait_for
from search import Cluster


def commands() -> str:
    """All but the line that builds the image, which `run` has seen to."""
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [(build, script)] = [block.split("\n", 1) for block in blocks if "helm install" in block]
    assert build.startswith("docker build "), build
    repository, tag = os.environ["E2E_IMAGE"].rsplit(":", 1)
    chart = os.environ.get("E2E_CHART", "charts/sakuin")
    return str(
        script.replace("REPOSITORY", repository).replace("TAG", tag).replace("charts/sakuin", chart)
    )


class Walkthrough(unittest.TestCase):
    kube: Namespace

    @classmethod
    def setUpClass(cls) -> None:
        cls.kube = Namespace("e2e-readme")
        cls.addClassCleanup(cls.kube.delete)
        cls.addClassCleanup(cls.kube.helm, "uninstall", "sakuin", "--ignore-not-found")
        config = json.loads(run("kubectl", "config", "view", "--flatten", "--minify", "-o=json"))
        config["contexts"][0]["context"]["namespace"] = cls.kube.name
        with tempfile.NamedTemporaryFile("w") as file:
            json.dump(config, file)
            file.flush()
            environment = {**os.environ, "KUBECONFIG": file.name}
            subprocess.run(
                ["bash", "-ec", commands()], cwd=ROOT, env=environment, timeout=600, check=True
            )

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
