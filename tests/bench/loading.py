"""Bulk-loads a corpus into one server, and measures the indexing."""

from __future__ import annotations

import argparse
import itertools
import json
import time
from collections.abc import Iterator
from pathlib import Path

from driver import Json, Op, Side, log, render, single

BULK_BYTES = 1 << 20


class Corpus:
    """Every `step`th document of a corpus file, and a sample to draw terms from."""

    def __init__(self, folder: Path, name: str, limit: int | None) -> None:
        self.name = name
        self.path = folder / f"{name}.ndjson"
        self.index = json.loads((folder / f"{name}.index.json").read_text())
        with self.path.open("rb") as file:
            total = sum(1 for _ in file)
        self.ids = range(0, total, max(1, total // limit) if limit else 1)
        self.sample = [json.loads(line) for _, line in self.lines(5000)]

    def lines(self, about: int | None = None) -> Iterator[tuple[int, bytes]]:
        step = self.ids.step * (max(1, len(self.ids) // about) if about else 1)
        with self.path.open("rb") as file:
            yield from itertools.islice(enumerate(file), 0, None, step)

    def bulks(self, index: str, about: int | None = None) -> Iterator[Op]:
        path, body = f"/{index}/_bulk", bytearray()
        for numbered in self.lines(about):
            body += b'{"index":{"_id":"%d"}}\n%s' % numbered
            if len(body) >= BULK_BYTES:
                yield single(render("POST", path, bytes(body)))
                body.clear()
        if body:
            yield single(render("POST", path, bytes(body)))


class Catalog(Corpus):
    """The packages, with their dependencies as nested objects and their names as completions."""

    def __init__(self, folder: Path, limit: int | None) -> None:
        super().__init__(folder, "packages", limit)
        self.name = "catalog"
        need = {"name": {"type": "keyword"}, "position": {"type": "integer"}}
        self.index["mappings"]["properties"] |= {
            "needs": {"type": "nested", "properties": need},
            "suggest": {"type": "completion"},
        }

    def lines(self, about: int | None = None) -> Iterator[tuple[int, bytes]]:
        for key, line in super().lines(about):
            doc = json.loads(line)
            doc["needs"] = [{"name": it, "position": n} for n, it in enumerate(doc["depends"])]
            # No two weights are equal, so the order of the completions is defined.
            doc["suggest"] = {"input": doc["name"], "weight": key * 7919 % 1_000_003}
            yield key, json.dumps(doc).encode() + b"\n"


def open_corpus(folder: Path, name: str, limit: int | None) -> Corpus:
    """`written` is a second index of the packages, for the tasks that change documents."""
    if name == "catalog":
        return Catalog(folder, limit)
    corpus = Corpus(folder, "packages" if name == "written" else name, limit)
    corpus.name = name
    return corpus


def create(side: Side, corpus: Corpus, args: argparse.Namespace) -> str:
    index = side.index(corpus.name)
    layout = {"number_of_shards": args.shards, "number_of_replicas": args.replicas}
    settings = {**corpus.index["settings"], **layout}
    side.call("DELETE", f"/{index}", allow=404)
    side.call("PUT", f"/{index}", {**corpus.index, "settings": settings})
    side.call("GET", f"/_cluster/health/{index}?wait_for_status=green&timeout=90s")
    return index


def wait_for_idle(side: Side, index: str, timeout: float) -> None:
    """Wait until no merge is reported and the server's processes have gone quiet."""
    end = time.perf_counter() + timeout
    while time.perf_counter() < end:
        side.check_time()
        before = side.cpu()
        time.sleep(1)
        quiet = side.cpu() - before < 0.1
        merges = side.call("GET", f"/{index}/_stats")["_all"]["total"].get("merges", {})
        if quiet and not merges.get("current"):
            return
    log(f"warning: {index} is still busy after {timeout:.0f} s")


def load(side: Side, corpus: Corpus, args: argparse.Namespace, plan: Json) -> Json:
    index = create(side, corpus, args)
    before, began = side.cpu(), time.perf_counter()
    side.drive(corpus.bulks(index), args.clients)
    side.call("POST", f"/{index}/_refresh")
    wall = time.perf_counter() - began
    side.call("POST", f"/{index}/_flush")
    wait_for_idle(side, index, plan["settle_s"])
    side.call("POST", f"/{index}/_refresh")  # so that searches see the merged segments
    cpu = side.cpu() - before
    side.call("POST", f"/{index}/_flush")
    log(f"loaded {index}: {len(corpus.ids)} documents in {wall:.1f} s")
    return {
        "docs_per_s": len(corpus.ids) / wall,
        "cpu_us_per_doc": cpu / len(corpus.ids) * 1e6,
    }
