"""Talks to a search server, and starts a three-node sakuin cluster."""

import contextlib
import http.client
import json
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

Json = dict[str, Any]
NODES = 3


@dataclass(frozen=True)
class Reply:
    status: int
    body: Json
    # From sending the request to reading the last byte of the reply.
    seconds: float = 0.0


class Server:
    """Sends each request to the next of a cluster's nodes."""

    def __init__(self, urls: list[str]) -> None:
        self.urls = urls
        hosts = (urlsplit(url).netloc for url in urls)
        self._connections = [http.client.HTTPConnection(host, timeout=600) for host in hosts]
        self._sent = 0

    def send(self, method: str, path: str, body: Json | list[Json] | None = None) -> Reply:
        """A list is sent as one line for each item."""
        self._sent += 1
        connection = self._connections[self._sent % len(self._connections)]
        lines = [body] if isinstance(body, dict) else body or []
        text = "".join(json.dumps(line) + "\n" for line in lines)
        kind = "application/x-ndjson" if isinstance(body, list) else "application/json"
        for is_last_try in (False, True):
            try:
                began = time.perf_counter()
                connection.request(method, path, text.encode() or None, {"Content-Type": kind})
                response = connection.getresponse()
                break
            except ConnectionError:
                # The server may have closed a connection that was idle.
                connection.close()
                if is_last_try:
                    raise
        answer, ended = response.read(), time.perf_counter()
        return Reply(response.status, json.loads(answer), ended - began)

    def call(self, method: str, path: str, body: Json | list[Json] | None = None) -> Json:
        reply = self.send(method, path, body)
        if reply.status >= 300 or reply.body.get("errors"):
            raise RuntimeError(f"{method} {path}: {reply.status} {str(reply.body)[:1000]}")
        return reply.body


def wait_until(what: str, is_done: Callable[[], bool], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not is_done():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting until {what}")
        time.sleep(1)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def local_cluster(binary: Path, port: int) -> Iterator[Server]:
    ports = range(port, port + NODES)
    if any(map(_is_listening, ports)):
        raise RuntimeError(f"ports {port} to {ports[-1]} must be free")
    with tempfile.TemporaryDirectory() as data:
        command = [str(binary), "local", f"--nodes={NODES}", f"--port={port}", f"--data={data}"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            try:
                wait_until("sakuin listens", lambda: all(map(_is_listening, ports)), 60)
                server = Server([f"http://127.0.0.1:{each}" for each in ports])
                server.call("GET", f"/_cluster/health?wait_for_nodes={NODES}")
                yield server
            finally:
                process.terminate()
