"""The load generator: a small closed-loop HTTP client that also measures the server's CPU time."""

from __future__ import annotations

import json
import re
import select
import socket
import ssl
import struct
import sys
import time
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = Any
# An operation yields rendered requests and is sent each response body. It is one
# request for most tasks and a whole sequence of pages for a walk or a scroll.
Op = Generator[bytes, bytes, None]

TIMEOUT_S = 120
MAX_PAGES = 1000

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
PARTIAL = re.compile(rb'"timed_out" *: *true|"failed" *: *[1-9]|"errors" *: *true')
SCROLL_ID = re.compile(rb'"_scroll_id"\s*:\s*"([^"]+)"')
NO_HITS = re.compile(rb'"hits"\s*:\s*\[\s*\]')
SORT_VALUES = re.compile(rb'"sort"\s*:\s*(\[[^]]*\])')


class BenchError(Exception):
    """A server refused a request, broke the protocol or gave a wrong answer."""


def log(message: str) -> None:
    print(time.strftime("%H:%M:%S"), message, file=sys.stderr, flush=True)


def render(method: str, path: str, body: Json = None) -> bytes:
    kind = "x-ndjson" if isinstance(body, bytes) else "json"
    if not isinstance(body, bytes):
        body = b"" if body is None else json.dumps(body).encode()
    head = (
        f"{method} {path} HTTP/1.1\r\nHost: localhost\r\n"
        f"Content-Type: application/{kind}\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return b"".join((head.encode(), body))


def unchunk(data: bytearray, at: int) -> bytes | None:
    """Decode the chunked body that starts at `at`; None if more is to come."""
    parts: list[bytearray] = []
    while (end := data.find(b"\r\n", at)) >= 0:
        size = int(data[at:end].split(b";")[0], 16)
        if size == 0:
            return b"".join(parts)
        parts.append(data[end + 2 : end + 2 + size])
        at = end + size + 4
    return None


@dataclass
class Login:
    """What a cluster with TLS and credentials needs of a client."""

    tls: ssl.SSLContext
    authorization: bytes


class Connection:
    """One keep-alive socket, and the operation under way on it."""

    op: Op

    def __init__(self, address: tuple[str, int], login: Login | None = None) -> None:
        self.sock = socket.create_connection(address, TIMEOUT_S)
        self.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Kernel timeouts: Python's own would cost a poll() before every call.
        self.sock.settimeout(None)
        for option in (socket.SO_SNDTIMEO, socket.SO_RCVTIMEO):
            limit = struct.pack("ll", TIMEOUT_S, 0)
            self.sock.setsockopt(socket.SOL_SOCKET, option, limit)
        if login:
            self.sock = login.tls.wrap_socket(self.sock, server_hostname="localhost")
        self.login = login
        self.buffer = bytearray()
        self.number = 0
        self.began = 0.0

    def send(self, request: bytes) -> None:
        if self.login:
            header = b"\r\nAuthorization: %s\r\n" % self.login.authorization
            request = request.replace(b"\r\n", header, 1)
        self.sock.sendall(request)

    def receive(self) -> tuple[int, bytes] | None:
        """Read once; return the status and body if the response is now whole."""
        piece = self.sock.recv(1 << 16)
        if not piece:
            raise BenchError("the server closed the connection")
        data = self.buffer
        data += piece
        start = data.find(b"\r\n\r\n") + 4
        if start < 4:
            return None
        body = None
        if length := CONTENT_LENGTH.search(data, 0, start):
            if len(data) >= start + int(length[1]):
                body = bytes(data[start:])
        elif data.endswith(b"0\r\n\r\n"):
            body = unchunk(data, start)
        if body is None:
            return None
        self.buffer = bytearray()
        return int(data[9:12]), body


@dataclass
class Batch:
    latencies: list[float]
    answers: list[list[bytes]]  # response bodies of the first operations
    wall: float = 0.0
    server_cpu: float = 0.0
    driver_cpu: float = 0.0


@dataclass
class Side:
    """One side of the comparison: a running cluster, its processes and its data directories."""

    name: str
    address: tuple[str, int]
    pids: list[int]
    dirs: list[Path]
    deadline: float
    login: Login | None = None

    def index(self, corpus: str) -> str:
        return f"bench-{self.name}-{corpus}"

    def cpu(self) -> float:
        """User plus system seconds: the /proc/PID/stat figure, but in nanoseconds."""
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.pids)

    def memory(self) -> dict[str, float]:
        text = "".join(Path(f"/proc/{pid}/status").read_text() for pid in self.pids)
        return {
            key: sum(map(int, re.findall(rf"{label}:\s+(\d+)", text))) / 1024
            for key, label in (("rss_mib", "VmRSS"), ("rss_anon_mib", "RssAnon"))
        }

    def call(self, method: str, path: str, body: Json = None, allow: int = 200) -> Json:
        """One untimed request. Status `allow` is accepted as well as 200."""
        conn = Connection(self.address, self.login)
        with conn.sock:
            conn.send(render(method, path, body))
            while (reply := conn.receive()) is None:
                self.check_time()
        if reply[0] not in (200, allow):
            raise BenchError(f"{self.name}: {method} {path}: {reply[1][:300]!r}")
        return json.loads(reply[1])

    def check_time(self) -> None:
        if time.perf_counter() > self.deadline:
            raise TimeoutError("the run is over its --max-minutes")

    def drive(self, ops: Iterable[Op], clients: int, keep: int = 0) -> Batch:
        """Run `ops` in a closed loop over `clients` connections."""
        pool = [Connection(self.address, self.login) for _ in range(clients)]
        batch = Batch([], [])
        queue = enumerate(ops)
        busy: dict[int, Connection] = {}
        poller = select.poll()
        clock = time.perf_counter

        def begin(conn: Connection) -> bool:
            for conn.number, conn.op in queue:
                request = next(conn.op)
                if conn.number < keep:
                    batch.answers.append([])
                conn.began = clock()
                conn.send(request)
                return True
            return False

        server_cpu, driver_cpu, began = self.cpu(), time.process_time(), clock()
        try:
            for conn in pool:
                if begin(conn):
                    busy[conn.sock.fileno()] = conn
                    poller.register(conn.sock, select.POLLIN)
            while busy:
                self.check_time()
                if not (ready := poller.poll(TIMEOUT_S * 1000)):
                    raise BenchError(f"{self.name}: no answer in {TIMEOUT_S} s")
                for fd, _ in ready:
                    conn = busy[fd]
                    if (reply := conn.receive()) is None:
                        continue
                    ended = clock()
                    status, body = reply
                    if status not in (200, 201) or PARTIAL.search(body, 0, 200):
                        raise BenchError(f"{self.name}: HTTP {status} {body[:300]!r}")
                    if conn.number < keep:
                        batch.answers[conn.number].append(body)
                    try:
                        conn.send(conn.op.send(body))
                    except StopIteration:
                        batch.latencies.append(ended - conn.began)
                        if not begin(conn):
                            poller.unregister(fd)
                            del busy[fd]
            batch.wall = clock() - began
            batch.server_cpu = self.cpu() - server_cpu
            batch.driver_cpu = time.process_time() - driver_cpu
        finally:
            for conn in pool:
                conn.sock.close()
        return batch


def single(request: bytes) -> Op:
    yield request


def sequence(requests: list[bytes]) -> Op:
    for request in requests:  # noqa: UP028 - a list's iterator cannot be sent the replies
        yield request


def walk(path: str, body: Json, pages: int) -> Op:
    """Follow search_after for `pages` pages."""
    reply = yield render("POST", path, body)
    for _ in range(min(pages, MAX_PAGES) - 1):
        last = SORT_VALUES.match(reply, max(0, reply.rfind(b'"sort"')))
        if not last:
            return
        after = json.loads(last[1])
        reply = yield render("POST", path, {**body, "search_after": after})


def scroll(path: str, body: Json) -> Op:
    """Read a scroll to its end, then release it."""
    reply = yield render("POST", f"{path}&scroll=1m", body)
    for _ in range(MAX_PAGES):
        if not (found := SCROLL_ID.search(reply)):
            raise BenchError("a scroll page has no _scroll_id")
        cursor = {"scroll_id": found[1].decode()}
        if len(reply) < 1 << 14 and NO_HITS.search(reply):
            yield render("DELETE", "/_search/scroll", cursor)
            return
        reply = yield render("POST", "/_search/scroll", {**cursor, "scroll": "1m"})
    raise BenchError(f"a scroll did not end in {MAX_PAGES} pages")
