"""Benchmark tasks: generates the requests in workload.json, times them, and checks the answers."""

from __future__ import annotations

import json
import math
import random
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from driver import Batch, BenchError, Json, Op, Side, log, render, scroll, sequence, single, walk
from loading import Corpus
from variables import draw, fill

MAX_BATCH = 5000  # operations in one timed batch
CHECKED = 20  # operations of each timed batch whose answers are compared in full
MIN_OVERLAP = 0.7  # mean share of scored top hits that the sides must have in common
ROUNDING = 1e-6
ESTIMATE_ERROR = 0.05  # how far apart two estimates of a cardinality or a percentile may be


def difference(a: Json, b: Json, where: str, error: float = ROUNDING) -> str | None:
    """Where two JSON values first differ. Numbers may differ by the relative `error`."""
    pairs: list[tuple[Json, Json, Json]]
    if isinstance(a, dict) and isinstance(b, dict):
        keys = sorted((a.keys() | b.keys()) - {"doc_count_error_upper_bound", "_index"})
        pairs = [(key, a.get(key), b.get(key)) for key in keys]
    elif isinstance(a, list) and isinstance(b, list):
        if len(a) != len(b):
            return f"{where}: {len(a)} items against {len(b)}"
        pairs = [(n, x, b[n]) for n, x in enumerate(a)]
    elif isinstance(b, int | float) and (isinstance(a, float) or error > ROUNDING):
        return None if math.isclose(a, b, rel_tol=error) else f"{where}: {a} against {b}"
    else:
        return None if a == b else f"{where}: {a!r:.80} against {b!r:.80}"
    found = (difference(x, y, f"{where}.{key}", error) for key, x, y in pairs if x != y)
    return next(filter(None, found), None)


def with_ties_in_order(aggregations: Json) -> Json:
    """Servers order significant terms with equal scores differently."""
    for result in (aggregations or {}).values():
        if "bg_count" in result:
            result["buckets"].sort(key=lambda bucket: bucket["key"])
    return aggregations


def inner_total(hit: Json) -> Json:
    return [inner["hits"]["total"] for inner in hit.get("inner_hits", {}).values()]


@dataclass
class Task:
    spec: Json
    corpus: Corpus
    rng: random.Random
    cost: float = 0.0  # seconds an operation takes on the slower side
    serial: dict[str, list[Batch]] = field(default_factory=dict)
    parallel: dict[str, list[Batch]] = field(default_factory=dict)
    overlaps: list[float] = field(default_factory=list)
    compared: int = 0
    failure: str | None = None

    def variant(self) -> Json:
        """A request body, all its variables drawn from one document so it matches."""
        for _ in range(1000):
            doc = self.rng.choice(self.corpus.sample)
            if self.spec["check"] == "document":
                return doc
            values = {
                name: draw(spec, doc, self.corpus, self.rng)
                for name, spec in self.spec["vars"].items()
            }
            if None not in values.values():
                return fill(self.spec.get("requests") or self.spec["body"], values)
        raise BenchError("no sampled document supplies this task's variables")

    def op(self, side: Side, variant: Json) -> Op:
        index = side.index(self.corpus.name)
        path = f"/{index}/_search?request_cache=false"
        if self.spec["check"] == "document":
            return single(render("GET", f"/{index}/_doc/{variant['id']}"))
        if self.spec["check"] == "write":
            return sequence([render(verb, f"/{index}/{to}", body) for verb, to, body in variant])
        if "pages" in self.spec:
            return walk(path, variant, self.spec["pages"])
        if self.spec.get("scroll"):
            return scroll(path, variant)
        return single(render("POST", path, variant))

    def digest(self, variant: Json, bodies: list[bytes]) -> Json:
        """The part of an answer that must be the same from both servers."""
        pages = [json.loads(body) for body in bodies]
        if self.spec["check"] == "document":
            if wrong := difference(variant, pages[0]["_source"], "_source"):
                raise BenchError(f"not the document that was loaded: {wrong}")
            return {}
        if self.spec["check"] == "write":
            return [(page["result"], page["_shards"]["successful"]) for page in pages]
        if self.spec.get("scroll"):
            pages.pop()  # the answer to releasing it
        if any(page["timed_out"] or page["_shards"]["failed"] for page in pages):
            raise BenchError("partial results")
        hits = [hit for page in pages for hit in page["hits"]["hits"]]
        if len({hit["_id"] for hit in hits}) != len(hits):
            raise BenchError("a document came back twice")
        if len(hits) != self.spec.get("hits", len(hits)):
            raise BenchError(f"{len(hits)} hits, expected {self.spec['hits']}")
        ids = [hit["_id"] for hit in hits]
        return {
            "total": pages[0]["hits"]["total"],
            "suggestions": [
                [option["text"] for option in entry["options"]]
                for entry in pages[0].get("suggest", {}).get("it", [])
            ],
            "aggregations": with_ties_in_order(pages[0].get("aggregations")),
            "ids": sorted(ids) if self.spec["check"] == "set" else ids,
            "sources": {
                hit["_id"]: [hit["_source"], sorted(hit.get("highlight", {})), inner_total(hit)]
                for hit in hits
            },
        }

    def check(self, variant: Json, answers: list[list[bytes]]) -> None:
        a, *others = (self.digest(variant, bodies) for bodies in answers)
        for b in others:
            if self.spec["check"] in ("scored", "count"):
                common = a["sources"].keys() & b["sources"].keys()
                top = set(a["ids"][:10])
                if top and self.spec["check"] == "scored":
                    self.overlaps.append(len(top & set(b["ids"][:10])) / len(top))
                for answer in (a, b):
                    answer["ids"] = len(answer["ids"])
                    answer["sources"] = {key: answer["sources"][key] for key in common}
            error = ESTIMATE_ERROR if self.spec["check"] == "estimate" else ROUNDING
            if wrong := difference(a, b, "answer", error):
                raise BenchError(f"{wrong}, for {json.dumps(variant)}")
            self.compared += 1

    def warm(self, sides: list[Side], seconds: float) -> None:
        """Run each side for the same time, and learn what an operation costs."""
        costs = []
        for side in sides:
            end = time.perf_counter() + seconds
            batch = side.drive(self.until(side, end), 2 if self.cost < seconds else 1)
            costs.append(batch.wall / len(batch.latencies))
        self.cost = max(costs)

    def until(self, side: Side, end: float) -> Iterator[Op]:
        # The number of operations depends on timing, so they must not consume the seeded generator.
        spare = Task(self.spec, self.corpus, random.Random(end))
        for _ in range(MAX_BATCH):
            yield spare.op(side, spare.variant())
            if time.perf_counter() > end:
                return

    def measure(self, sides: list[Side], seconds: float, clients: int) -> None:
        """One round: a batch with one client, then a batch with several."""
        for width, results in ((1, self.serial), (clients, self.parallel)):
            if self.spec.get("serial_only") and results is self.parallel:
                continue
            count = min(MAX_BATCH, max(width, round(seconds / self.cost)))
            variants = [self.variant() for _ in range(count)]
            keep = max(2, min(CHECKED, 5000 // self.spec.get("hits", 10)))
            answers = {}
            for side in sides:
                batch = side.drive([self.op(side, v) for v in variants], width, keep)
                answers[side.name], batch.answers = batch.answers, []
                results.setdefault(side.name, []).append(batch)
            for n, variant in enumerate(variants[:keep]):
                self.check(variant, [answers[name][n] for name in sorted(answers)])

    def attempt(self, step: Callable[..., None], *args: Json) -> None:
        """Run a step; a failure ends this task and leaves the others going."""
        try:
            if not self.failure:
                step(*args)
        except (BenchError, ConnectionError, LookupError, ValueError) as error:
            self.failure = f"{type(error).__name__}: {error}"
            log(f"FAILED {self.spec['name']}: {self.failure}")

    def summary(self) -> Json:
        overlap = statistics.fmean(self.overlaps) if self.overlaps else None
        if not self.failure and overlap is not None and overlap < MIN_OVERLAP:
            self.failure = f"top-10 overlap is {overlap:.2f}, below {MIN_OVERLAP}"
        if self.failure:
            return {"failure": self.failure}
        result: Json = {"compared": self.compared, "top10_overlap": overlap}
        result |= {key: self.spec.get(key, False) for key in ("extra", "deep")}
        for name, serial in self.serial.items():
            times = sorted(t for batch in serial for t in batch.latencies)
            loaded = self.parallel.get(name, serial)
            every = serial + self.parallel.get(name, [])
            ops = sum(len(batch.latencies) for batch in every)
            result[name] = {
                "samples": len(times),
                "p50_ms": statistics.median(times) * 1e3,
                "p99_ms": times[math.ceil(len(times) * 0.99) - 1] * 1e3,
                "ops_per_s": sum(len(batch.latencies) for batch in loaded)
                / sum(batch.wall for batch in loaded),
                "cpu_ms": sum(batch.server_cpu for batch in every) / ops * 1e3,
                "driver_cpu_ms": sum(batch.driver_cpu for batch in every) / ops * 1e3,
                "cpu_ms_by_round": [
                    batch.server_cpu / len(batch.latencies) * 1e3 for batch in serial
                ],
            }
        return result
