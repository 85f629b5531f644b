"""Test helpers: an HTTP client, a SearchCluster, background writers, and the shared release."""

import atexit
import base64
import contextlib
import functools
import http.client
import itertools
import json
import socket
import ssl
import threading
import time
import unittest
import urllib.parse
from dataclasses import dataclass
from typing import Any, Self

from kube import LAB, ROOT, Namespace, wait_for

Documents = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Access:
    """A client's CA certificates, TLS server name and `user:password`. `None` turns one off."""

    authorities: str | None = None
    server_name: str = "localhost"
    user: str | None = None

    @functools.cached_property
    def context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authorities)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context


class Client:
    def __init__(self, url: str, timeout: float = 90, access: Access | None = None) -> None:
        self.url = url
        self.timeout = timeout
        self.access = access or Access()

    def connect(self) -> socket.socket:
        address = urllib.parse.urlsplit(self.url)
        plain = socket.create_connection((address.hostname, address.port or 0), self.timeout)
        if not self.access.authorities:
            return plain
        return self.access.context.wrap_socket(plain, server_hostname=self.access.server_name)

    def fetch(self, method: str, path: str, body: Any = None) -> tuple[int, str]:
        """The status and text of a reply."""
        is_lines = isinstance(body, str)
        data = None if body is None else (body if is_lines else json.dumps(body)).encode()
        headers = {"Content-Type": "application/x-ndjson" if is_lines else "application/json"}
        if self.access.user:
            headers["Authorization"] = (
                f"Basic {base64.b64encode(self.access.user.encode()).decode()}"
            )
        connection = http.client.HTTPConnection(self.access.server_name)
        with self.connect() as connection.sock:
            connection.request(method, path, data, headers)
            with connection.getresponse() as reply:
                return reply.status, reply.read().decode()

    def send(self, method: str, path: str, body: Any = None) -> tuple[int, Any]:
        status, text = self.fetch(method, path, body)
        return status, json.loads(text) if status < 300 else text

    def ok(self, method: str, path: str, body: Any = None) -> Any:
        status, reply = self.send(method, path, body)
        assert status < 300, f"{method} {path}: {status} {reply}"
        return reply

    def load(self, index: str, documents: Documents) -> None:
        pairs = (({"index": {"_id": key}}, source) for key, source in documents.items())
        lines = "".join(json.dumps(line) + "\n" for pair in pairs for line in pair)
        reply = self.ok("POST", f"/{index}/_bulk?refresh=true", lines)
        assert not reply["errors"], reply

    def documents(self, index: str) -> Documents:
        reply = self.ok("POST", f"/{index}/_search", {"size": 10000})
        assert reply["_shards"]["successful"] == reply["_shards"]["total"], reply["_shards"]
        return {hit["_id"]: hit["_source"] for hit in reply["hits"]["hits"]}


class Cluster:
    def __init__(self, namespace: Namespace, name: str = "sakuin") -> None:
        self.namespace = namespace
        self.name = name
        self.selector = f"--selector=sakuin.dev/cluster={name}"

    def pods(self) -> dict[str, Any]:
        items = self.namespace.get("pods", self.selector)["items"]
        return {pod["metadata"]["name"]: pod for pod in items}

    def node_of(self, pod: str) -> str:
        return str(self.pods()[pod]["spec"]["nodeName"])

    @functools.cached_property
    def access(self) -> Access:
        """The admin's credentials, from the cluster's Secrets. `del` clears the cached value."""
        security = self.namespace.get("searchcluster", self.name)["spec"].get("security", {})
        authorities = user = None
        if security.get("tls", True):
            secret = security.get("tlsSecret", f"{self.name}-ca")
            authorities = wait_for("the authority", lambda: self.namespace.secret(secret)["ca.crt"])
        if security.get("authentication", True):
            admin = wait_for("the password", lambda: self.namespace.secret(f"{self.name}-admin"))
            user = f"admin:{admin['password']}"
        return Access(authorities, f"{self.name}.{self.namespace.name}.svc", user)

    def service(self) -> Client:
        """Waits for the Service to have a pod, which can be seconds after an index is ready."""
        if not LAB:
            return self._at(self.namespace.forward(f"service/{self.name}"))
        address = self.namespace.get("service", self.name)["spec"]["clusterIP"]
        with wait_for("the Service", lambda: socket.create_connection((address, 9200), 2)):
            return self._at(f"{address}:9200")

    def pod(self, name: str, timeout: float = 90) -> Client:
        if LAB:
            return self._at(f"{self.pods()[name]['status']['podIP']}:9200", timeout)
        return self._at(self.namespace.forward(f"pod/{name}"), timeout)

    def _at(self, address: str, timeout: float = 90) -> Client:
        scheme = "https" if self.access.authorities else "http"
        return Client(f"{scheme}://{address}", timeout, self.access)

    def shards(self, index: str) -> list[Any]:
        uuid = self.namespace.get("searchindex", index)["status"]["uuid"]
        return list(self.namespace.get("shardmap", uuid)["status"]["table"]["shards"])

    def holders(self, index: str) -> set[str]:
        return {copy["pod"] for shard in self.shards(index) for copy in shard["inSync"]}

    def expect_condition(self, kind: str, reason: str, saying: str = "") -> None:
        resource = f"searchcluster/{self.name}"
        self.namespace.condition(resource, kind, reason, saying, any_generation=True)

    def create(self, index: str, **spec: Any) -> None:
        """Applies an index, waits for its copies, and loads the corpus."""
        self.namespace.apply("SearchIndex", index, **spec)
        self.namespace.wait(f"searchindex/{index}", "Replicated")
        wait_for("the Service to answer", lambda: self.service().ok("GET", f"/{index}"))
        self.service().load(index, corpus())

    def wait_for_pods(self, count: int) -> None:
        def ready() -> int:
            pods = (it for it in self.pods().values() if "deletionTimestamp" not in it["metadata"])
            return sum(it["status"]["containerStatuses"][0]["ready"] for it in pods)

        wait_for(f"{count} ready pods", lambda: ready() == count)

    def wait_for_green(self) -> None:
        """Waits until each pod reaches the others, and sees every copy serve."""
        for name in self.pods():

            def is_green(pod: str = name) -> bool:
                health = self.pod(pod, timeout=5).ok("GET", "/_cluster/health")
                return (health["status"], health["number_of_nodes"]) == ("green", len(self.pods()))

            wait_for(f"{name} to be green", is_green)

    def expect_everywhere(self, index: str, expected: Documents) -> None:
        for name in self.pods():

            def has_all(pod: str = name) -> bool:
                return self.pod(pod).documents(index) == expected

            wait_for(f"{name} to find every document of {index}", has_all)


class Writer:
    """Creates documents one after another while it is entered, and records the outcomes."""

    def __init__(self, client: Client, index: str) -> None:
        self.client = client
        self.index = index
        self.acknowledged: list[str] = []
        self.failures: list[str] = []
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._write, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        self.wait_for_more()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def wait_for_more(self) -> None:
        """Waits for enough writes to have reached every shard."""
        goal = len(self.acknowledged) + 30
        wait_for("writes to be acknowledged", lambda: len(self.acknowledged) >= goal)

    def lost(self, client: Client) -> list[str]:
        found = client.ok("POST", f"/{self.index}/_mget", {"ids": self.acknowledged})["docs"]
        return [document["_id"] for document in found if not document.get("found")]

    def _write(self) -> None:
        while not self._stop.wait(0.02):
            key = str(time.time_ns())
            try:
                self.client.ok("PUT", f"/{self.index}/_create/{key}", {"path": key})
            except (AssertionError, OSError) as error:
                self.failures.append(str(error))
                continue
            self.acknowledged.append(key)


class Traffic:
    """Writes and searches through the Service while it is entered. Nothing may fail or be wrong."""

    def __init__(self, cluster: Cluster, *indices: str) -> None:
        self.client = cluster.service()
        self.counts = dict.fromkeys(indices, len(corpus()))
        self.failure: BaseException | None = None
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._stop.set()
        self._thread.join()
        # Raised even if the block has failed too, since that may be only for lack of traffic.
        if self.failure:
            raise self.failure
        assert failure or min(self.counts.values()) > len(corpus())

    def _work(self) -> None:
        try:
            for index in itertools.cycle(self.counts):
                if self._stop.wait(0.1):
                    return
                lines = '{"create":{}}\n{"path":"new"}\n' * 5
                reply = self.client.ok("POST", f"/{index}/_bulk?refresh=true", lines)
                assert not reply["errors"], reply
                self.counts[index] += 5
                found = self.client.ok("GET", f"/{index}/_search?track_total_hits=true&size=20")
                answer = found["hits"]["total"]["value"], len(found["hits"]["hits"])
                assert answer == (self.counts[index], 20), (index, self.counts, answer)
                assert not found["_shards"]["failed"], found["_shards"]
        except (AssertionError, OSError) as error:
            self.failure = error


class KeepAlive:
    """A client that reuses one connection until a reply closes it, and never retries."""

    def __init__(self, client: Client, path: str, pause: float) -> None:
        self.client, self.path, self.pause = client, path, pause
        self.told_to_close = 0

    def run(self, stop: threading.Event) -> None:
        login = base64.b64encode(str(self.client.access.user).encode()).decode()
        connection = http.client.HTTPConnection(self.client.access.server_name)
        with contextlib.closing(connection):
            while not stop.is_set():
                connection.sock = connection.sock or self.client.connect()
                connection.request("GET", self.path, headers={"Authorization": f"Basic {login}"})
                with connection.getresponse() as reply:
                    text = reply.read()
                    assert reply.status == 200 or json.loads(text).get("timed_out"), text
                    self.told_to_close += reply.will_close
                stop.wait(self.pause)


@functools.cache
def corpus() -> Documents:
    """The project's own source files."""
    files = [
        path for top in ("crds", "operator", "shard-server") for path in (ROOT / top).rglob("*.rs")
    ]
    texts = {str(path.relative_to(ROOT)): path.read_text() for path in sorted(files)}
    return {
        path: {"path": path, "lines": text.count("\n"), "text": text[:2000]}
        for path, text in texts.items()
    }


@functools.cache
def shared() -> Cluster:
    """The chart on three nodes. Its operator also manages the namespace `e2e-team`."""
    namespace = Namespace("e2e")
    team()
    atexit.register(namespace.delete)
    namespace.install("cluster.pods.min=3", "operator.watchNamespaces={e2e,e2e-team}")
    atexit.register(namespace.helm, "uninstall", "sakuin", "--ignore-not-found")
    return Cluster(namespace)


@functools.cache
def team() -> Namespace:
    namespace = Namespace("e2e-team")
    atexit.register(namespace.delete)
    return namespace


class ClusterTest(unittest.TestCase):
    """Starts with three ready pods and no index, and describes the cluster after a failure."""

    def setUp(self) -> None:
        self.cluster = shared()
        self.kube = self.cluster.namespace
        self.cluster.wait_for_pods(3)
        self.kube.wait("searchcluster/sakuin", "Ready")

    def run(self, result: unittest.TestResult | None = None) -> unittest.TestResult | None:
        result = super().run(result)
        if result and not result.wasSuccessful():
            print(shared().namespace.describe())
        elif shared.cache_info().currsize:
            purge_indices(shared().namespace)
        return result


def purge_indices(kube: Namespace) -> None:
    for index in kube.get("searchindices")["items"]:
        kube.patch(f"searchindex/{index['metadata']['name']}", deletionPolicy="Delete")

    def orders() -> list[bool]:
        return ["purgeOrder" in it["status"] for it in kube.get("shardmaps")["items"]]

    wait_for("the policy to be noted", lambda: all(orders()))
    kube.remove("searchindices")
    wait_for("the indices to be purged", lambda: not orders())
