"""Measures search latency at a fixed request rate while one node is repeatedly paused."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Iterator

from driver import PARTIAL, BenchError, Connection, Side

SEARCHES_PER_S = 200
PAUSE_S = 0.2
PERIOD_S = 1.0


@contextlib.contextmanager
def pausing(pid: int) -> Iterator[None]:
    """Stops a process for part of every period, until the block ends."""
    done = threading.Event()

    def run() -> None:
        while not done.wait(PERIOD_S - PAUSE_S):
            os.kill(pid, signal.SIGSTOP)
            done.wait(PAUSE_S)
            os.kill(pid, signal.SIGCONT)

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def open_loop(side: Side, ports: list[int], request: bytes, seconds: float) -> list[float]:
    """Sends each search when it is due, whatever is outstanding, and times it from then."""
    idle: dict[int, list[Connection]] = {port: [] for port in ports}
    busy: dict[socket.socket, tuple[int, Connection]] = {}
    latencies: list[float] = []
    began, sent, count = time.perf_counter(), 0, int(seconds * SEARCHES_PER_S)
    while len(latencies) < count:
        side.check_time()
        due = began + sent / SEARCHES_PER_S
        wait = due - time.perf_counter() if sent < count else PERIOD_S
        if wait <= 0:
            port = ports[sent % len(ports)]
            conn = idle[port].pop() if idle[port] else Connection((side.address[0], port))
            conn.began, busy[conn.sock], sent = due, (port, conn), sent + 1
            conn.sock.sendall(request)
        for sock in select.select(list(busy), [], [], max(wait, 0))[0]:
            port, conn = busy[sock]
            if reply := conn.receive():
                latencies.append(time.perf_counter() - conn.began)
                if reply[0] != 200 or PARTIAL.search(reply[1], 0, 200):
                    raise BenchError(f"HTTP {reply[0]} {reply[1][:300]!r}")
                idle[port].append(busy.pop(sock)[1])
    for conn in (conn for pool in idle.values() for conn in pool):
        conn.sock.close()
    return latencies


def measure(side: Side, request: bytes, victim: int | None, seconds: float) -> list[float]:
    """The latencies of searches sent to the other nodes while `victim`, if any, is paused."""
    nodes = sorted(side.call("GET", "/_nodes")["nodes"].values(), key=lambda node: node["name"])
    with contextlib.ExitStack() as stack:
        if victim is not None:
            stack.enter_context(pausing(nodes.pop(victim)["process"]["id"]))
        ports = [int(node["http"]["publish_address"].rpartition(":")[2]) for node in nodes]
        return open_loop(side, ports, request, seconds)
