"""Runs the manual's commands in one Kubernetes namespace."""

import json
from pathlib import Path

from kube import Namespace, run
from pages import Shell


class KubeShell(Shell):
    """A reader's shell in which kubectl and helm use one namespace."""

    def __init__(self, kube: Namespace, folder: Path, words: dict[str, str] | None = None) -> None:
        super().__init__(folder, words)
        config = json.loads(run("kubectl", "config", "view", "--flatten", "--minify", "-o=json"))
        config["contexts"][0]["context"]["namespace"] = kube.name
        (folder / "kubeconfig").write_text(json.dumps(config))
        self.environment["KUBECONFIG"] = str(folder / "kubeconfig")
