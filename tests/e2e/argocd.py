"""Runs the Argo CD health checks in Lua 5.1, as Argo CD would on an object."""

import json
from typing import Any

from kube import ROOT, run


def literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"[{literal(key)}]={literal(it)}" for key, it in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(literal, value)) + "}"
    return "nil" if value is None else json.dumps(value, ensure_ascii=False)


def health(resource: Any) -> str:
    empty = json.dumps({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "argocd-cm"}})
    patch = f"--patch-file={ROOT}/examples/argocd-health.yaml"
    patched = run("kubectl", "patch", "--local", "--filename=-", patch, "-o=json", stdin=empty)
    key = f"resource.customizations.health.sakuin.dev_{resource['kind']}"
    check = json.loads(patched)["data"][key]
    script = f"obj = {literal(resource)}\nio.write((function()\n{check}\nend)().status)"
    return run("lua5.1", "-", stdin=script)
