"""Starts three nodes of each server on loopback, and watches their memory."""

from __future__ import annotations

import contextlib
import os
import re
import subprocess
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from driver import BenchError, Json, Login, Side

TESTS = Path(__file__).resolve().parent.parent
NODES = 3
SAMPLE_EVERY_S = 0.1


def side_at(
    name: str, port: int, directory: Path, deadline: float, login: Login | None = None
) -> Side:
    side = Side(name, ("127.0.0.1", port), [], [directory], deadline, login)
    nodes = side.call("GET", "/_nodes")["nodes"].values()
    side.pids = [node["process"]["id"] for node in nodes]
    return side


@contextlib.contextmanager
def sakuin(
    binary: Path,
    data: Path,
    deadline: float,
    nodes: int = NODES,
    manifest: Path | None = None,
    security: tuple[list[str], Login] | None = None,
) -> Iterator[Side]:
    """`security` is the flags that turn it on, and the login for them."""
    flags, login = security or ([], None)
    command = [str(binary), "local", f"--nodes={nodes}", "--port=0", f"--data={data}", *flags]
    command += [f"--filename={manifest}"] if manifest else []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        try:
            urls = (re.search(r"https?://127\.0\.0\.1:(\d+)", line) for line in parent.stdout or [])
            if not (url := next(filter(None, urls), None)):
                raise BenchError("sakuin did not start")
            yield side_at("a", int(url[1]), data, deadline, login)
        finally:
            parent.terminate()


def control_opensearch(port: int, *arguments: str) -> None:
    environment = {**os.environ, "OPENSEARCH_PORT": str(port)}
    command = [str(TESTS / "opensearch-up"), *arguments]
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)


@contextlib.contextmanager
def opensearch(port: int, deadline: float) -> Iterator[Side]:
    state = Path(os.environ.get("OPENSEARCH_STATE", "/var/tmp/sakuin-opensearch"))
    control_opensearch(port, "up", str(NODES))
    try:
        side = side_at("b", port, state, deadline)
        side.dirs = sorted(state.glob(f"cluster-{port}/node*/data"))
        yield side
    finally:
        control_opensearch(port, "down")


def node_memory(side: Side) -> dict[str, float]:
    """The largest node's resident memory, in MiB."""
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in side.pids]
    return {
        key: max(int(re.findall(rf"{label}:\s+(\d+)", status)[0]) for status in statuses) / 1024
        for key, label in (("rss", "VmRSS"), ("anonymous", "RssAnon"), ("mapped", "RssFile"))
    }


@contextlib.contextmanager
def memory_watch(side: Side, figures: Json) -> Iterator[None]:
    """Records a node's memory now, and its peaks until the block ends."""
    figures["idle_mib"] = round(node_memory(side)["rss"])
    done = threading.Event()

    def sample() -> None:
        while not done.wait(SAMPLE_EVERY_S):
            now = node_memory(side)
            for kind in ("anonymous", "mapped"):
                key = f"peak_{kind}_mib"
                figures[key] = max(figures.get(key, 0), round(now[kind]))

    sampler = threading.Thread(target=sample)
    sampler.start()
    try:
        yield
    finally:
        done.set()
        sampler.join()


def seconds_to_first_answer(binary: Path, data: Path, documents: int, deadline: float) -> float:
    """From starting the cluster on its old data until a search counts every document."""
    began = time.perf_counter()
    with sakuin(binary, data, deadline) as side:
        while side.call("GET", "/_count", allow=503).get("count") != documents:
            side.check_time()
            time.sleep(0.005)
        return time.perf_counter() - began
