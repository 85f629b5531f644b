#!/usr/bin/env python3
"""Times generated searches on sakuin and OpenSearch, and ranks their kinds by sakuin's lead.

Exit status: 1 if OpenSearch is faster on a hundredth of the requests or more, or if a total differs.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from random import Random
from typing import Any

import aggregations
import corpus
import queries
from draw import Draw
from searches import Search, search
from server import Json, Reply, Server, local_cluster

ROOT = Path(__file__).resolve().parents[2]
SAMPLED_DOCUMENTS = 4000
CHUNK_DOCUMENTS = 30_000
# The first run of a request compiles its scripts, and fills caches on both sides.
RUNS = 2
QUERIES = {*queries.LEAVES, *queries.AFTER_EXPUNGE, *queries.COMPOUND}
AGGREGATIONS = {
    *aggregations.METRICS,
    *aggregations.BUCKETS,
    *aggregations.TOP_BUCKETS,
    *aggregations.SPECIAL_BUCKETS,
}


@dataclass
class Timed:
    search: Search
    ours_ms: float
    theirs_ms: float

    def lead(self) -> float:
        return self.theirs_ms / self.ours_ms


def load(
    servers: list[Server], index: str, name: str, options: argparse.Namespace
) -> corpus.Corpus:
    """Loads a corpus a chunk at a time, and returns a sample of it to draw requests from."""
    empty, random = corpus.read(options.corpora, name, 1), Random(name)
    sample = corpus.enriched(replace(empty, documents=[]), random)
    for server in servers:
        corpus.create(server, index, sample, is_opensearch=server is servers[-1], replicas=1)
    with (options.corpora / f"{name}.ndjson").open("rb") as file:
        lines = itertools.islice(file, options.documents)
        while chunk := [json.loads(line) for line in itertools.islice(lines, CHUNK_DOCUMENTS)]:
            documents = corpus.enriched(replace(empty, documents=chunk), random).documents
            for server in servers:
                corpus.bulk(
                    server, index, [[{"index": {"_id": str(it["id"])}}, it] for it in documents]
                )
            sample.documents += random.sample(documents, min(len(chunk), SAMPLED_DOCUMENTS))
    for server in servers:
        server.call("POST", f"/{index}/_flush")
    return sample


def fastest(request: Search, server: Server) -> tuple[float, Reply]:
    replies = [request.send(server) for _ in range(RUNS)]
    return min(reply.seconds for reply in replies) * 1e3, replies[-1]


def names_in(body: Any) -> Iterator[str]:
    for name, inner in body.items() if isinstance(body, dict) else ():
        yield name
        yield from names_in(inner)
    for inner in body if isinstance(body, list) else ():
        yield from names_in(inner)


def kinds_of(body: Json) -> set[str]:
    return {
        *(f"query {name}" for name in QUERIES.intersection(names_in(body["query"]))),
        *(f"aggregation {name}" for name in AGGREGATIONS.intersection(names_in(body.get("aggs")))),
        *(f"sort {name}" for name in names_in(body.get("sort")) if name.startswith("_")),
        *(name for name in body if name != "query"),
    }


def report(timed: list[Timed], shown: int) -> float:
    """Prints the worst kinds and requests, and returns the lead that 99 in 100 requests exceed."""
    leads = defaultdict(list)
    for each in timed:
        for kind in kinds_of(each.search.body):
            leads[kind].append(each.lead())
    for kind, found in sorted(leads.items(), key=lambda it: statistics.median(it[1]))[:shown]:
        losses = sum(lead < 1 for lead in found)
        print(f"{statistics.median(found):6.1f}  {kind}: {len(found)} requests, {losses} slower")
    timed = sorted(timed, key=Timed.lead)
    for each in timed[:shown]:
        body = json.dumps(each.search.body, ensure_ascii=False)
        print(f"{each.ours_ms:.1f} against {each.theirs_ms:.1f} ms: {each.search.path()} {body}")
    hundredth, median = (timed[len(timed) // part].lead() for part in (100, 2))
    slower = sum(each.lead() < 1 for each in timed)
    print(f"{len(timed)} requests: median lead {median:.2f}, {slower} slower than OpenSearch")
    print(f"The lead is {hundredth:.2f} or more in 99 of 100, and at worst {timed[0].lead():.2f}")
    return hundredth


def measure(servers: list[Server], options: argparse.Namespace) -> tuple[list[Timed], int]:
    """The requests that both sides answered in full, and how many of their totals differ."""
    names = sorted(path.stem for path in options.corpora.glob("*.ndjson"))
    empty = [] if options.skip_load else servers
    samples = [load(empty, f"timing-{name}", name, options) for name in names]
    time.sleep(options.settle)
    timed, different = [], 0
    for number in range(-options.warm_up, options.requests):
        random = Random(f"{options.seed}/{number}")
        sample = random.choice(samples)
        document, is_scored = random.choice(sample.documents), random.random() < 0.5
        request = search(Draw(random, sample, f"timing-{sample.name}", document, is_scored))
        request = replace(request, params=request.params | {"request_cache": "false"})
        request.is_multi = False
        ours_ms, ours = fastest(request, servers[0])
        # The generator suits small corpora. On large ones, such requests exhaust OpenSearch's heap.
        if re.search("too_many_buckets|circuit_breaking", str(ours.body.get("error"))):
            continue
        if number < 0:
            request.send(servers[1])
            continue
        theirs_ms, theirs = fastest(request, servers[1])
        if theirs.status != 200 or theirs.body.get("_shards", {}).get("failed"):
            continue
        totals = [reply.body.get("hits", {}).get("total") for reply in (ours, theirs)]
        body = request.body
        is_exact = body.get("track_total_hits") is True and "terminate_after" not in body
        if ours.status != 200 or (is_exact and totals[0] != totals[1]):
            different += 1
            print(
                f"different: {request.path()} {json.dumps(request.body)}\n  {ours.status} {totals}"
            )
        else:
            timed.append(Timed(request, ours_ms, theirs_ms))
    return timed, different


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("reference", help="OpenSearch's URL. It needs three nodes")
    add("corpora", type=Path, help="a folder with NAME.ndjson and NAME.index.json for each corpus")
    add("--documents", type=int, help="load at most this many of each corpus")
    add("--skip-load", action="store_true", help="use the indices of an earlier run")
    add("--requests", type=int, default=10_000)
    add("--warm-up", type=int, default=3000, help="other requests that OpenSearch gets first")
    add("--settle", type=float, default=30, help="seconds to wait for merges")
    add("--seed", default="1")
    add("--binary", type=Path, default=os.environ.get("SAKUIN_BIN", ROOT / "target/release/sakuin"))
    add("--port", type=int, default=29200, help="the first of three for sakuin")
    add("--url", help="use this running sakuin, and start none")
    add("--show", type=int, default=20, help="how many kinds and requests to print")
    add("--json", type=Path, metavar="FILE", help="write every request and its times here")
    options = parser.parse_args()
    given = contextlib.nullcontext(Server([options.url])) if options.url else None
    with given or local_cluster(options.binary, options.port) as sakuin:
        reference = Server([options.reference])
        rate = {"script.max_compilations_rate": "100000/1m"}
        reference.call("PUT", "/_cluster/settings", {"transient": rate})
        timed, different = measure([Server(sakuin.urls[:1]), reference], options)
    if options.json:
        options.json.write_text(json.dumps([asdict(each) for each in timed]))
    return 0 if report(timed, options.show) >= 1 and not different else 1


if __name__ == "__main__":
    sys.exit(main())
