"""Benchmark tasks: generates the requests in workload.json, times them, and checks the answers."""

from __future__ import annotations

import json
import math
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from driver import Batch, BenchError, Json, Op, Side, log, render, scroll, single, walk
from loading import Corpus

MAX_BATCH = 5000  # operations in one timed batch
CHECKED = 20  # operations of each timed batch whose answers are compared in full
MIN_OVERLAP = 0.7  # mean share of scored top hits that the sides must have in common


def draw(spec: Json, doc: Json, corpus: Corpus, rng: random.Random) -> Json:
    """One value for a workload variable, or None if `doc` cannot supply it."""
    kind = spec["kind"]
    if kind == "window":
        first, last = (datetime.fromisoformat(spec[key]) for key in ("from", "to"))
        width = timedelta(hours=spec["hours"])
        start = first + (last - first - width) * rng.random()
        ends = {"gte": start, "lt": start + width}
        return {key: f"{end:%Y-%m-%dT%H:%M:%S}Z" for key, end in ends.items()}
    if kind == "id_span":
        count = min(spec["docs"], len(corpus.ids))
        at = rng.randint(0, len(corpus.ids) - count)
        return {"gte": corpus.ids[at], "lte": corpus.ids[at + count - 1]}
    value = doc[spec["field"]]
    if kind == "value":
        return rng.choice(value or [None]) if isinstance(value, list) else value
    if kind == "around":
        return {"gte": value // spec["factor"], "lte": value * spec["factor"]}
    count = rng.randint(spec["min"], spec["max"])
    if kind == "words":
        words = sorted(set(re.findall(r"\b[a-z]{3,}\b", value.lower())))
        return " ".join(rng.sample(words, count)) if len(words) >= count else None
    pattern = {
        "phrase": rf"(?<= )[a-z]+(?: [a-z]+){{{count - 1}}}(?= )",
        "japanese": rf"[\u30a1-\u30fa\u30fc\u4e00-\u9fff]{{{count},}}",
    }[kind]
    return rng.choice(re.findall(pattern, value) or [None])


def fill(template: Json, values: Json) -> Json:
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, str) and template.startswith("$"):
        return values[template[1:]]
    return template


def difference(a: Json, b: Json, where: str) -> str | None:
    """Where two JSON values first differ; floats may differ by rounding."""
    pairs: list[tuple[Json, Json, Json]]
    if isinstance(a, dict) and isinstance(b, dict):
        keys = sorted((a.keys() | b.keys()) - {"doc_count_error_upper_bound"})
        pairs = [(key, a.get(key), b.get(key)) for key in keys]
    elif isinstance(a, list) and isinstance(b, list):
        if len(a) != len(b):
            return f"{where}: {len(a)} items against {len(b)}"
        pairs = [(n, x, b[n]) for n, x in enumerate(a)]
    elif isinstance(a, float) and isinstance(b, int | float):
        return None if math.isclose(a, b, rel_tol=1e-6) else f"{where}: {a} against {b}"
    else:
        return None if a == b else f"{where}: {a!r:.80} against {b!r:.80}"
    found = (difference(x, y, f"{where}.{key}") for key, x, y in pairs if x != y)
    return next(filter(None, found), None)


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
                return fill(self.spec["body"], values)
        raise BenchError("no sampled document supplies this task's variables")

    def op(self, side: Side, variant: Json) -> Op:
        index = side.index(self.corpus.name)
        path = f"/{index}/_search?request_cache=false"
        if self.spec["check"] == "document":
            return single(render("GET", f"/{index}/_doc/{variant['id']}"))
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
            "aggregations": pages[0].get("aggregations"),
            "ids": sorted(ids) if self.spec["check"] == "set" else ids,
            "sources": {hit["_id"]: hit["_source"] for hit in hits},
        }

    def check(self, variant: Json, answers: list[list[bytes]]) -> None:
        a, *others = (self.digest(variant, bodies) for bodies in answers)
        for b in others:
            if self.spec["check"] == "scored":
                common = a["sources"].keys() & b["sources"].keys()
                top = set(a["ids"][:10])
                if top:
                    self.overlaps.append(len(top & set(b["ids"][:10])) / len(top))
                for answer in (a, b):
                    answer["ids"] = len(answer["ids"])
                    answer["sources"] = {key: answer["sources"][key] for key in common}
            if wrong := difference(a, b, "answer"):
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
        result["extra"] = self.spec.get("extra", False)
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
