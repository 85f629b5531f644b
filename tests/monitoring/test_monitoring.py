"""A node's metrics, and the chart's objects that read them."""

import json
import os
import re
import subprocess
import tempfile
import unittest
import urllib.request
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
EVERYTHING = [f"monitoring.{it}.enabled=true" for it in ("serviceMonitor", "alerts", "dashboard")]


def scrape() -> str:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(os.environ["SAKUIN_URL"] + "/_metrics") as reply:
        return str(reply.read().decode())


def render(*values: str) -> dict[str, Any]:
    """The objects of the release `find` in the namespace `shop`, by kind and name."""
    command = ["helm", "template", "find", str(ROOT / "charts/sakuin"), "--namespace=shop"]
    text = subprocess.check_output([*command, *(f"--set={it}" for it in values)], text=True)
    objects = (it for it in yaml.safe_load_all(text) if it)
    return {f"{it['kind']}/{it['metadata']['name']}": it for it in objects}


def dashboard_queries() -> list[str]:
    dashboard = json.loads(render(*EVERYTHING)["ConfigMap/find-dashboard"]["data"]["sakuin.json"])
    return [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]


def check_rules(rules: Any) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        yaml.dump(rules, file)
        file.flush()
        subprocess.run(["promtool", "check", "rules", file.name], check=True)


class Monitoring(unittest.TestCase):
    def test_promtool_accepts_the_metrics(self) -> None:
        subprocess.run(["promtool", "check", "metrics"], input=scrape(), text=True, check=True)

    def test_promtool_accepts_the_rules_and_they_concern_this_release_alone(self) -> None:
        for part, job in {"cluster": "find", "operator": "find-operator"}.items():
            rules = render(*EVERYTHING)[f"PrometheusRule/find-{part}"]["spec"]
            check_rules(rules)
            for rule in rules["groups"][0]["rules"]:
                for selector in re.findall(r"\{(.*?)\}", rule["expr"]):
                    self.assertIn(f'namespace="shop", job="{job}"', selector)

    def test_promtool_accepts_the_dashboards_queries(self) -> None:
        queries = [query.replace("$__rate_interval", "5m") for query in dashboard_queries()]
        rules = [{"record": f"panel{n}", "expr": query} for n, query in enumerate(queries)]
        check_rules({"groups": [{"name": "dashboard", "rules": rules}]})

    def test_every_series_that_is_asked_for_exists(self) -> None:
        rules = render(*EVERYTHING)["PrometheusRule/find-cluster"]["spec"]["groups"][0]["rules"]
        queries = " ".join([*dashboard_queries(), *(rule["expr"] for rule in rules)])
        lines = scrape().splitlines()
        for name, selector in re.findall(r"((?:sakuin|process)_\w+)\{(.*?)\}", queries):
            labels = re.findall(r'\b(?!namespace|job)\w+="\w+"', selector)
            series = [line for line in lines if re.match(name + r"[{ ]", line)]
            self.assertTrue(
                any(all(it in line for it in labels) for line in series), (name, labels)
            )

    def test_every_metric_is_in_the_manual(self) -> None:
        manual = (ROOT / "docs/guides/monitoring.md").read_text()
        for name in re.findall(r"^# TYPE (sakuin_\w+)", scrape(), re.MULTILINE):
            self.assertTrue(f"`{name}`" in manual, name)

    def test_the_scrape_follows_the_clusters_security(self) -> None:
        def endpoint(*values: str) -> Any:
            return render(*EVERYTHING, *values)["ServiceMonitor/find"]["spec"]["endpoints"][0]

        secure = endpoint()
        self.assertEqual(secure["tlsConfig"]["serverName"], "find.shop.svc")
        self.assertEqual(secure["tlsConfig"]["ca"]["secret"], {"name": "find-ca", "key": "ca.crt"})
        self.assertEqual(secure["basicAuth"]["password"]["name"], "find-admin")
        plain = endpoint("cluster.security.tls=false", "cluster.security.authentication=false")
        self.assertEqual(plain, {"port": "http", "path": "/_metrics", "interval": "30s"})

    def test_the_operators_service_joins_its_monitor_to_its_pods(self) -> None:
        objects = render(*EVERYTHING, "cluster.enabled=false")
        service = objects["Service/find-operator"]
        selector = objects["ServiceMonitor/find-operator"]["spec"]["selector"]["matchLabels"]
        self.assertLessEqual(selector.items(), service["metadata"]["labels"].items())
        pod = objects["Deployment/find-operator"]["spec"]["template"]
        self.assertEqual(service["spec"]["selector"], pod["metadata"]["labels"])
        self.assertNotIn("ServiceMonitor/find", objects)

    def test_the_defaults_need_no_prometheus(self) -> None:
        versions = {it["apiVersion"] for it in render().values()}
        self.assertNotIn("monitoring.coreos.com/v1", versions)
