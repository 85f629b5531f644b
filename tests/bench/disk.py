"""Measures what indices take on disk beside OpenSearch, and how soon a cold start answers."""

from __future__ import annotations

import argparse
import contextlib
import gzip
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import servers
from bench import CORPORA, HERE, ROOT, release_binary
from driver import BenchError, Json, Side, render, single
from loading import Corpus, load
from report import number, print_table
from tenfold import Repeated

MIB = 2**20
CODECS = ("default", "best_compression")
BULK_DOCS = 2000
FETCHES = 3000
LAYOUT = argparse.Namespace(shards=6, replicas=1, clients=4)
SAMPLE_EVERY_S = 0.5
COLD_STARTS = 3


def segment_bytes(side: Side, index: str) -> int:
    """Of every copy. Just after a load, OpenSearch's store size is a stale cached figure."""
    rows = side.call("GET", f"/_cat/segments/{index}?format=json&bytes=b")
    return sum(int(row["size"]) for row in rows)


def load_lines(side: Side, index: str, definition: Json, lines: list[bytes]) -> list[str]:
    """Loads one shard under generated ids, merges it to one segment, and returns the ids."""
    side.call("PUT", f"/{index}", definition)
    ids = []
    for start in range(0, len(lines), BULK_DOCS):
        body = b"".join(b'{"index":{}}\n%s\n' % it for it in lines[start : start + BULK_DOCS])
        reply = side.call("POST", f"/{index}/_bulk", body)
        if reply["errors"]:
            raise BenchError(f"{index} refused a document")
        ids += [item["index"]["_id"] for item in reply["items"]]
    for step in ("_refresh", "_forcemerge?max_num_segments=1", "_refresh", "_flush"):
        side.call("POST", f"/{index}/{step}")
    return ids


def fetch_ms(side: Side, index: str, ids: list[str], lines: list[bytes]) -> float:
    """The median time to search for ten scattered ids, after three rounds to warm up."""
    rng, sources = random.Random(1), dict(zip(ids, lines, strict=True))
    for _ in range(4):
        bodies = ({"query": {"ids": {"values": rng.sample(ids, 10)}}} for _ in range(FETCHES))
        requests = [single(render("POST", f"/{index}/_search", body)) for body in bodies]
        batch = side.drive(requests, 1, keep=20)
    hits = [hit for answer in batch.answers for hit in json.loads(answer[0])["hits"]["hits"]]
    if len(hits) != 200 or any(it["_source"] != json.loads(sources[it["_id"]]) for it in hits):
        raise BenchError(f"{index} returned other documents")
    return statistics.median(batch.latencies) * 1e3


def real_logs(ours: Side, theirs: Side, folder: Path) -> None:
    definition, sizes, fetches = json.loads((folder / "index.json").read_text()), [], []
    for path in sorted(folder.glob("*.ndjson.gz")):
        name, lines = path.name.split(".")[0], gzip.decompress(path.read_bytes()).splitlines()
        kib, ms = {}, {}
        for side, codec in ((side, codec) for side in (ours, theirs) for codec in CODECS):
            index, layout = side.index(f"{name}-{codec}"), {"number_of_shards": 1, "codec": codec}
            settings = {**definition.get("settings", {}), **layout}
            ids = load_lines(side, index, {**definition, "settings": settings}, lines)
            kib[side.name, codec] = segment_bytes(side, index) / 1024
            ms[side.name, codec] = fetch_ms(side, index, ids, lines)
            side.call("DELETE", f"/{index}")
        to_best = [kib[ours.name, codec] / kib[theirs.name, CODECS[1]] for codec in CODECS]
        sizes.append([name, *map(number, (len(lines), *kib.values(), *to_best))])
        fetches.append([name, *map(number, ms.values())])
    titles = [f"{side}, `{codec}`" for side in ("sakuin", "OpenSearch") for codec in CODECS]
    ratios = [f"`{codec}` to their best" for codec in CODECS]
    print_table(["KiB", "Documents", *titles, *ratios], sizes)
    print_table(["Ten hits, ms", *titles], fetches)


@dataclass
class Peak:
    """The most that the directories held, without and with the write-ahead logs."""

    without_logs: int = 0
    total: int = 0
    done: threading.Event = field(default_factory=threading.Event)

    def watch(self, dirs: list[Path]) -> None:
        while not self.done.wait(SAMPLE_EVERY_S):
            logs = others = 0
            for path in files_in(dirs):
                with contextlib.suppress(FileNotFoundError):
                    size = path.stat().st_blocks * 512
                    if path.suffix in (".log", ".tlog"):
                        logs += size
                    else:
                        others += size
            self.without_logs = max(self.without_logs, others)
            self.total = max(self.total, logs + others)


def files_in(dirs: list[Path]) -> Iterator[Path]:
    for top in dirs:
        yield from (Path(folder, name) for folder, _, names in os.walk(top) for name in names)


def load_corpora(side: Side, corpora: list[Corpus]) -> list[float]:
    """Each index's size, their sum, and the directories' peaks, in MiB."""
    peak = Peak()
    watcher = threading.Thread(target=peak.watch, args=(side.dirs,))
    watcher.start()
    try:
        for corpus in corpora:
            load(side, corpus, LAYOUT, {"settle_s": 300})
    finally:
        peak.done.set()
        watcher.join()
    sizes = [segment_bytes(side, side.index(corpus.name)) for corpus in corpora]
    return [size / MIB for size in (*sizes, sum(sizes), peak.without_logs, peak.total)]


def cold_start_s(binary: Path, data: Path, documents: int) -> float:
    """From starting three nodes until they find the newest ten logs, and count them all."""
    search = {"sort": [{"@timestamp": "desc"}], "track_total_hits": True}
    for path in files_in([data]):
        with path.open("rb") as file:
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    began = time.perf_counter()
    with servers.sakuin(binary, data, began + 120) as side:
        while True:
            reply = side.call("POST", f"/{side.index('logs')}/_search", search, allow=503)
            if reply.get("hits", {}).get("total", {}).get("value") == documents:
                return time.perf_counter() - began
            side.check_time()
            time.sleep(0.005)


def cold_starts(binary: Path, folder: Path, times: int) -> list[str]:
    corpus = Repeated(folder, "logs", None)
    corpus.times = times
    documents = times * len(corpus.ids)
    with tempfile.TemporaryDirectory(dir=folder) as data:
        with servers.sakuin(binary, Path(data), time.perf_counter() + 3600) as side:
            *_, size, peak, _ = load_corpora(side, [corpus])
        starts = [cold_start_s(binary, Path(data), documents) for _ in range(COLD_STARTS)]
    return list(map(number, (documents, size, peak, statistics.median(starts))))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--logs", type=Path, metavar="DIR", help="real logs: index.json and NAME.ndjson.gz files")
    add("--corpora", action="store_true", help="load the four corpora, with no force merge")
    add("--cold", type=int, nargs="*", default=[], metavar="TIMES", help="multiples of the logs")
    add("--data", type=Path, default=ROOT / "target/corpora", help="corpora; made if missing")
    add("--opensearch-port", type=int, default=19400)
    args = parser.parse_args()
    for name in CORPORA if args.corpora else ["logs"] if args.cold else []:
        if not (args.data / f"{name}.index.json").exists():
            subprocess.run([sys.executable, HERE / "corpus.py", name, args.data], check=True)
    args.data.mkdir(parents=True, exist_ok=True)
    binary, deadline = release_binary(), time.perf_counter() + 3600
    if args.logs or args.corpora:
        with (
            tempfile.TemporaryDirectory(dir=args.data) as data,
            servers.sakuin(binary, Path(data), deadline) as ours,
            servers.opensearch(args.opensearch_port, deadline) as theirs,
        ):
            if args.logs:
                real_logs(ours, theirs, args.logs)
            if args.corpora:
                corpora = [Corpus(args.data, name, None) for name in CORPORA]
                names = [*CORPORA, "All", "Directories' peak, without logs", "With logs"]
                sizes = zip(
                    names, *(load_corpora(it, corpora) for it in (ours, theirs)), strict=True
                )
                rows = ([name, *map(number, (a, b, a / b))] for name, a, b in sizes)
                print_table(["MiB", "sakuin", "OpenSearch", "Ratio"], rows)
    if args.cold:
        titles = ["Logs", "Index, MiB", "Directories' peak, without logs", "Cold start, s"]
        print_table(titles, [cold_starts(binary, args.data, times) for times in args.cold])
    return 0


if __name__ == "__main__":
    sys.exit(main())
