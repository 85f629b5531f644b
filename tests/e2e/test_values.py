"""Every chart value, and every field of every resource, can be set, unset and set to null.

The values come from the chart's schema and the fields from the CRDs, so new ones are covered too.
Nothing runs in these tests' namespaces, which no operator watches.
"""

import json
import re
import tempfile
import unittest
import urllib.error
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from kube import ROOT, Namespace, api_proxy, run
from search import shared

CHART = str(ROOT / "charts/sakuin")
SCHEMA = json.loads((ROOT / "charts/sakuin/values.schema.json").read_text())
RELEASE_0_1 = "92d8ec5"
# A change to these is refused, with this message.
FIXED = {
    "cluster.security.tls": "tls cannot be changed",
    "cluster.storage.className": "className cannot be changed",
    "cluster.storage.size": "volumes cannot shrink",
}
KINDS = "searchclusters,deployments,serviceaccounts,services,networkpolicies,configmaps,roles"
KINDS += ",servicemonitors,prometheusrules"


def sample(schema: Any, flag: bool, path: str = "") -> Any:
    """A value with every part set, but for the fixed ones. Each boolean is `flag`."""
    if "examples" in schema:
        return schema["examples"][0]
    if "enum" in schema:
        return [it for it in schema["enum"] if it is not None][-1]
    match schema["type"][0] if isinstance(schema["type"], list) else schema["type"]:
        case "object" if "properties" in schema:
            parts = {name: f"{path}.{name}".lstrip(".") for name in schema["properties"]}
            return {
                name: sample(schema["properties"][name], flag, inner)
                for name, inner in parts.items()
                if inner not in FIXED
            }
        case "object":
            assert "additionalProperties" in schema, f"{path} needs `examples` in the schema"
            return {"sample": sample(schema["additionalProperties"], flag, path)}
        case "array":
            return [sample(schema["items"], flag, path)]
        case "integer":
            return schema.get("minimum", 0) + 2
        case "boolean":
            return flag
        case _:
            return "sample"


def paths(values: Any) -> Iterator[str]:
    for key, value in values.items():
        name = key.replace(".", r"\.")
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{it}" for it in paths(value))


def nulled(values: Any, depth: int) -> Any:
    """With a null in place of each value at that depth, and of each leaf above it."""
    if depth == 0 or not isinstance(values, dict):
        return None
    return {key: nulled(value, depth - 1) for key, value in values.items()}


def leaves(value: Any, path: str = "") -> dict[str, Any]:
    if isinstance(value, list):
        value = dict(enumerate(value))
    if not isinstance(value, dict):
        return {} if value is None else {path: value}
    return {at: it for key in value for at, it in leaves(value[key], f"{path}/{key}").items()}


class Release:
    def __init__(self, kube: Namespace, server_side: bool) -> None:
        self.kube = kube
        self.options = ["--no-hooks", "--history-max=0", f"--server-side={json.dumps(server_side)}"]

    def everything(self, flag: bool) -> Any:
        values = sample(SCHEMA, flag)
        values["operator"] |= {"enabled": True, "watchNamespaces": [self.kube.name]}
        values["cluster"]["enabled"] = True
        return values

    def upgrade(self, values: Any, *options: str, chart: str = CHART) -> dict[str, Any]:
        # An install would replace the CRDs with that chart's.
        options = ("--skip-crds", *(options or ["--reset-values"]))
        command = ["helm", "upgrade", "--install", "values", chart, "--values=-", *options]
        run(*command, f"--namespace={self.kube.name}", *self.options, stdin=json.dumps(values))
        return self.state()

    def rollback(self, *revision: str) -> dict[str, Any]:
        self.kube.helm("rollback", "values", *revision, *self.options)
        return self.state()

    def state(self) -> dict[str, Any]:
        """What the release's objects say, without what Kubernetes keeps in them."""
        objects = {}
        for item in self.kube.get(KINDS, "--selector=app.kubernetes.io/instance=values")["items"]:
            metadata = item.pop("metadata")
            item |= {key: metadata.get(key, {}) for key in ("labels", "annotations")}
            for counter in ("deployment.kubernetes.io/revision", "sakuin.dev/release-revision"):
                item["annotations"].pop(counter, None)
            item.pop("status", None)
            for address in ("clusterIP", "clusterIPs"):
                item.get("spec", {}).pop(address, None)
            objects[f"{item['kind']}/{metadata['name']}"] = item
        return leaves(objects)


class Values(unittest.TestCase):
    maxDiff = None

    @classmethod
    def setUpClass(cls) -> None:
        shared()
        for kind in ("ServiceMonitor", "PrometheusRule"):
            plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
            name = f"crd/{plural}.{group}"
            if run("kubectl", "get", name, "--ignore-not-found"):
                continue
            schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            version = {"name": "v1", "served": True, "storage": True}
            definition = {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": f"{plural}.{group}"},
                "spec": {
                    "group": group,
                    "scope": "Namespaced",
                    "names": {"kind": kind, "plural": plural},
                    "versions": [version | {"schema": {"openAPIV3Schema": schema}}],
                },
            }
            run("kubectl", "create", "--filename=-", stdin=json.dumps(definition))
            cls.addClassCleanup(run, "kubectl", "delete", name, "--wait=false")
            run("kubectl", "wait", name, "--for=condition=Established")

    def release(self, name: str, server_side: bool) -> Release:
        kube = Namespace(f"e2e-{name}-{'server' if server_side else 'client'}")
        self.addCleanup(kube.delete)
        kube.kubectl("create", "quota", "no-pods", "--hard=pods=0")
        self.addCleanup(kube.helm, "uninstall", "values", "--ignore-not-found")
        return Release(kube, server_side)

    def test_every_value_is_set_unset_and_rolled_back(self) -> None:
        def check(server_side: bool) -> None:
            release = self.release("values", server_side)
            defaults, everything = release.upgrade({}), release.everything(flag=True)
            full = release.upgrade(everything)
            given = leaves(everything["cluster"], "/SearchCluster/values/spec")
            del given["/SearchCluster/values/spec/enabled"]
            self.assertEqual({path: full.get(path) for path in given}, given)
            self.assertEqual(release.rollback(), defaults)
            self.assertEqual(release.rollback(), full)
            self.assertEqual(release.upgrade({}), defaults)
            for other in (release.everything(flag=False), sample(SCHEMA, flag=False)):
                release.upgrade(other)
                self.assertEqual(release.rollback(), defaults)

            def effective(state: dict[str, Any]) -> dict[str, Any]:
                """A null takes away the default request for CPU, and a flag is off if absent."""
                return {at: it for at, it in state.items() if it is not False and at[-4:] != "/cpu"}

            for depth in (1, 2, 9):
                self.assertEqual(release.rollback("2"), full)
                found = release.upgrade(nulled(everything, depth))
                self.assertEqual(effective(found), effective(defaults), f"nulls at depth {depth}")

        with ThreadPoolExecutor() as pool:
            list(pool.map(check, (True, False)))

    def test_a_release_that_0_1_installed_can_unset_its_values(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        archive = f"{folder}/sakuin.tgz"
        run("git", "-C", str(ROOT), "archive", f"--output={archive}", f"{RELEASE_0_1}:charts")
        names = ("podTemplate", "limits", "resources", "pods", "excludePods", "backups")

        def check(server_side: bool) -> None:
            release = self.release("old-values", server_side)
            cluster = release.everything(flag=True)["cluster"]
            old = release.upgrade({"cluster": {it: cluster[it] for it in names}}, chart=archive)
            reused = release.upgrade({}, "--reuse-values")
            spec = {path: it for path, it in old.items() if path.startswith("/SearchCluster/")}
            spec = {path: it for path, it in spec.items() if "/spec/" in path}
            spec.pop("/SearchCluster/values/spec/image")
            self.assertEqual({path: reused.get(path) for path in spec}, spec)
            self.assertEqual(release.rollback("1"), old)
            unset = release.upgrade({})
            self.assertEqual([it for it in unset if re.search("/podTemplate|max_buckets", it)], [])
            self.assertEqual(unset["/SearchCluster/values/spec/storage/size"], "10Gi")
            self.assertEqual(release.rollback("1"), old)

        with ThreadPoolExecutor() as pool:
            list(pool.map(check, (True, False)))

    def test_the_production_values_install_and_only_fixed_ones_cannot_be_undone(self) -> None:
        release = self.release("production", server_side=True)
        installed = release.upgrade({}, f"--values={ROOT}/examples/production-values.yaml")
        for (path, message), value in zip(FIXED.items(), ("false", "other", "1Gi"), strict=True):
            options = (f"--values={ROOT}/examples/production-values.yaml", f"--set={path}={value}")
            self.assertRaisesRegex(AssertionError, message, release.upgrade, {}, *options)
        self.assertEqual(release.rollback("1"), installed)

    def test_any_one_value_can_be_null(self) -> None:
        values = sample(SCHEMA, flag=True)
        values["operator"]["watchNamespaces"] = ["default"]

        def check(path: str) -> None:
            command = ["helm", "template", CHART, "--namespace=default", "--values=-"]
            text = run(*command, f"--set={path}=null", stdin=json.dumps(values))
            # The operator reads a null in a pod template.
            if not path.startswith("cluster.podTemplate."):
                self.assertIsNone(re.search(r'(?<!\\"): ?null\b|<nil>|<no value>|%!', text), path)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(check, [*paths(values), *FIXED]))


def minimal(schema: Any) -> Any:
    """A value with only what is required."""
    if schema["type"] == "object":
        return {name: minimal(schema["properties"][name]) for name in schema.get("required", [])}
    return {"array": [], "integer": 1}.get(schema["type"], "1d")


def edits(schema: Any, path: str) -> Iterator[tuple[str, list[Any]]]:
    """For each optional part of a value, some values to apply one after another."""
    if "items" in schema:
        for inner, steps in edits(schema["items"], f"{path}[]"):
            yield inner, [[it] for it in steps]
    if schema.get("type") != "object":
        return
    base, fields = minimal(schema), schema.get("properties", {})
    if "additionalProperties" in schema:
        fields = {"key": schema["additionalProperties"]}
    elif not fields:
        yield path, [{"key": {"inner": "value"}}, {}]
    for name, field in fields.items():
        if name not in base:
            yield f"{path}.{name}", [base | {name: None}, base]
        for inner, steps in edits(field, f"{path}.{name}"):
            yield inner, [*(base | {name: it} for it in steps), base]


class Fields(unittest.TestCase):
    def test_server_side_apply_empties_unsets_and_nulls_every_optional_field(self) -> None:
        shared()
        kube = Namespace("e2e-fields")
        self.addCleanup(kube.delete)
        refusals, count = [], 0
        for file in sorted((ROOT / "crds").glob("search*.yaml")):
            definition = kube.get("crd", f"{file.stem}.sakuin.dev")["spec"]
            kind = definition["names"]["kind"]
            schema = definition["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
            for path, steps in edits(schema, kind):
                count += 1
                url = f"{api_proxy()}/apis/sakuin.dev/v1alpha1/namespaces/{kube.name}/{file.stem}"
                manifest = {"apiVersion": "sakuin.dev/v1alpha1", "kind": kind}
                manifest["metadata"] = {"name": f"case-{count}"}
                for spec in steps:
                    request = urllib.request.Request(
                        f"{url}/case-{count}?fieldManager=e2e",
                        json.dumps(manifest | {"spec": spec}).encode(),
                        {"Content-Type": "application/apply-patch+yaml"},
                        method="PATCH",
                    )
                    try:
                        urllib.request.urlopen(request, timeout=30).close()
                    except urllib.error.HTTPError as error:
                        message = json.load(error)["message"]
                        # These may be set only when the object is made.
                        if "cannot be changed" not in message:
                            refusals.append(f"{path}: {json.dumps(spec)}: {message}")
        self.assertGreater(count, 100)
        self.assertFalse(refusals, "\n".join(refusals))
