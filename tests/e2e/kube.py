"""Drives Kubernetes through kubectl, helm and kube-lab."""

import atexit
import base64
import functools
import json
import os
import signal
import subprocess
import threading
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
LAB = os.environ.get("E2E_LAB")
TIMEOUT_SECONDS = 180
CLIENT_SIDE = ("apply",)
SERVER_SIDE = ("apply", "--server-side")
REPLACE = ("replace",)
# It reads the object's version and then writes, so a change of status in between makes it fail.
REPLACE_ATTEMPTS = 10

T = TypeVar("T")


def run(*command: str, stdin: str | None = None) -> str:
    done = subprocess.run(
        command, input=stdin, capture_output=True, text=True, timeout=600, check=False
    )
    if done.returncode:
        raise AssertionError(f"{' '.join(command)}: {done.stderr.strip()}")
    return done.stdout


def lab(*arguments: str) -> None:
    assert LAB
    run(LAB, *arguments)


def kill(pod: Any, how: signal.Signals = signal.SIGKILL) -> None:
    """Sends a signal to the one process of a pod in the lab, which is found by its cgroup."""
    container = pod["status"]["containerStatuses"][0]["containerID"].split("/")[-1]
    cgroups, name = Path("/sys/fs/cgroup/pids"), f"{container}/cgroup.procs"
    [procs] = wait_for("the container's cgroup", lambda: list(cgroups.rglob(name)))
    os.kill(int(procs.read_text()), how)


def wait_for(what: str, attempt: Callable[[], T | None]) -> T:
    """Polls until the attempt returns a truthy value and raises nothing."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while True:
        failure = None
        try:
            if value := attempt():
                return value
        except (AssertionError, OSError, LookupError) as error:
            failure = error
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}") from failure
        time.sleep(0.5)


@functools.cache
def api_proxy() -> str:
    """A local URL of the API server, which can pass requests on to pods."""
    proxy = subprocess.Popen(["kubectl", "proxy", "--port=0"], stdout=subprocess.PIPE, text=True)
    atexit.register(proxy.terminate)
    assert proxy.stdout
    return "http://" + proxy.stdout.readline().split()[-1]


def workers() -> list[Any]:
    selector = "--selector=!node-role.kubernetes.io/control-plane"
    return list(json.loads(run("kubectl", "get", "nodes", selector, "--output=json"))["items"])


class Namespace:
    """A namespace that admits only pods which meet the `restricted` security level."""

    def __init__(self, name: str) -> None:
        self.name = name
        run("kubectl", "create", "namespace", name)
        run("kubectl", "label", "namespace", name, "pod-security.kubernetes.io/enforce=restricted")

    def delete(self) -> None:
        run("kubectl", "delete", "namespace", self.name, "--wait=false")

    def kubectl(self, *arguments: str, stdin: str | None = None) -> str:
        return run("kubectl", f"--namespace={self.name}", *arguments, stdin=stdin)

    def helm(self, *arguments: str) -> str:
        return run("helm", f"--namespace={self.name}", *arguments)

    def install(self, *values: str) -> None:
        repository, tag = os.environ["E2E_IMAGE"].rsplit(":", 1)
        values = (f"image.repository={repository}", f"image.tag={tag}", *values)
        self.helm("install", "sakuin", str(ROOT / "charts/sakuin"), "--set", ",".join(values))

    def get(self, *what: str) -> Any:
        return json.loads(self.kubectl("get", *what, "--output=json"))

    def remove(self, *what: str, force: bool = False) -> None:
        """Deletes what `kubectl get` lists for these arguments, and waits until it is gone.

        `kubectl delete` can wait for ever when a new object takes the name at once, as a
        StatefulSet's pod does. So this goes by UIDs.
        """

        def listed(*options: str) -> dict[str, str]:
            columns = "--output=custom-columns=:metadata.uid,:kind,:metadata.name"
            rows = self.kubectl("get", *what, columns, "--no-headers", *options).splitlines()
            return {uid: f"{kind}/{name}" for uid, kind, name in map(str.split, rows)}

        if before := listed():
            options = ["--wait=false", "--ignore-not-found", f"--force={force}"]
            self.kubectl("delete", *before.values(), *options)
            wait_for(
                f"{what} to go", lambda: before.keys().isdisjoint(listed("--ignore-not-found"))
            )

    def secret(self, name: str) -> dict[str, str]:
        data = self.get("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}

    def put_secret(self, name: str, data: dict[str, str]) -> None:
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}
        self.kubectl("apply", "--filename=-", stdin=json.dumps({**secret, "stringData": data}))

    def forward(self, target: str) -> str:
        """A local address of the target's port 9200. The API server's proxy drops credentials."""
        command = ["kubectl", f"--namespace={self.name}", "port-forward", target, ":9200"]
        tunnel = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        atexit.register(tunnel.terminate)
        assert tunnel.stdout
        first = tunnel.stdout.readline()
        assert first.startswith("Forwarding from "), f"cannot forward to {target}"
        threading.Thread(target=tunnel.stdout.read, daemon=True).start()
        return str(first.split()[2])

    def apply(self, kind: str, name: str, **spec: Any) -> None:
        """Applies about half of all objects server-side, and each always the same way."""
        is_server_side = zlib.crc32(f"{kind}/{name}".encode()) % 2
        # As GitOps tools do. Without it, a field that a test has patched would conflict.
        command = (*SERVER_SIDE, "--force-conflicts") if is_server_side else CLIENT_SIDE
        self.submit(command, kind, name, **spec)

    def submit(self, command: tuple[str, ...], kind: str, name: str, **spec: Any) -> None:
        manifest = {"apiVersion": "sakuin.dev/v1alpha1", "kind": kind, "metadata": {"name": name}}
        for attempts_left in reversed(range(REPLACE_ATTEMPTS if command == REPLACE else 1)):
            try:
                self.kubectl(*command, "--filename=-", stdin=json.dumps({**manifest, "spec": spec}))
                return
            except AssertionError as error:
                if not attempts_left or "the object has been modified" not in str(error):
                    raise

    def patch(self, resource: str, **spec: Any) -> None:
        self.kubectl("patch", resource, "--type=merge", "--patch", json.dumps({"spec": spec}))

    def evict(self, pod: str) -> str:
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"--raw=/api/v1/namespaces/{self.name}/pods/{pod}/eviction"
        return self.kubectl("create", path, "--filename=-", stdin=json.dumps(eviction))

    def wait(self, resource: str, condition: str) -> None:
        self.kubectl(
            "wait", resource, f"--for=condition={condition}", f"--timeout={TIMEOUT_SECONDS}s"
        )

    def condition(
        self, name: str, kind: str, reason: str, saying: str = "", *, any_generation: bool = False
    ) -> str:
        """Waits until a condition has this reason, and returns its message.

        The name is an index's, or else has the form RESOURCE/NAME. Unless `any_generation` is set,
        the condition must be about the current spec.
        """

        def message() -> str | None:
            found = self.get(name if "/" in name else f"searchindex/{name}")
            generation = found["metadata"]["generation"]
            for it in found["status"]["conditions"]:
                is_current = any_generation or it["observedGeneration"] == generation
                if (it["type"], it["reason"]) == (kind, reason) and is_current:
                    return str(it["message"]) if saying in it["message"] else None
            return None

        return wait_for(f"{name} to be {kind}: {reason}", message)

    def describe(self) -> str:
        """Pods, resources, events and logs, to print after a failure."""
        parts = [self.kubectl("get", "pods,pdb", "--output=wide")]
        parts.append(
            self.kubectl("get", "searchclusters,searchindices,shardmaps", "-o=yaml")[:20000]
        )
        parts.append(self.kubectl("events")[-5000:])
        logs = ["kubectl", "logs", f"--namespace={self.name}", "--prefix", "--tail=40"]
        logs += ["--selector=app.kubernetes.io/name=sakuin", "--ignore-errors"]
        parts.append(subprocess.run(logs, capture_output=True, text=True, check=False).stdout)
        return "\n".join(parts)
