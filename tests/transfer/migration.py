"""Migrates from OpenSearch, is killed part of the way, resumes, and compares the two clusters.

usage: migration.py PROGRAM TARGET_URL SOURCE_URL
"""

import random
import subprocess
import sys
import time
from json import dumps
from typing import Any

from api import call, count, documents

DOCUMENTS = 60_000
WORDS = [
    "whale",
    "ship",
    "island",
    "harbour",
    "storm",
    "captain",
    "map",
    "river",
    "sailing",
    "islands",
    "the",
    "of",
    "a",
]
ARTICLES = {
    "settings": {
        "number_of_shards": 3,
        "number_of_replicas": 0,
        "search.slowlog.threshold.query.warn": "10s",
        "analysis": {
            "analyzer": {"prose": {"tokenizer": "standard", "filter": ["lowercase", "porter_stem"]}}
        },
    },
    "mappings": {
        "properties": {
            "n": {"type": "long"},
            "text": {"type": "text", "analyzer": "prose"},
            "tag": {"type": "keyword"},
            "at": {"type": "date"},
            "hint": {"type": "completion"},
            "notes": {"type": "nested", "properties": {"stars": {"type": "byte"}}},
        }
    },
    "aliases": {"early": {"filter": {"range": {"n": {"lt": 1000}}}}},
}
BY_SCORE = ["_score", "n"]
SEARCHES: list[tuple[str, dict[str, Any]]] = [
    ("articles", {"query": {"match": {"text": "sailed islands"}}, "sort": BY_SCORE}),
    ("articles", {"query": {"match_phrase": {"text": "storm captain"}}, "sort": BY_SCORE}),
    (
        "articles",
        {"query": {"range": {"at": {"gte": "2024-06-01"}}}, "sort": [{"at": "desc"}, "n"]},
    ),
    (
        "articles",
        {
            "query": {"nested": {"path": "notes", "query": {"term": {"notes.stars": 5}}}},
            "sort": "n",
        },
    ),
    ("articles", {"size": 0, "aggs": {"tags": {"terms": {"field": "tag", "size": 20}}}}),
    ("early", {"query": {"match": {"text": "whale"}}, "sort": BY_SCORE}),
    ("events-web", {"sort": "@timestamp"}),
]


def bulk(url: str, lines: list[Any]) -> None:
    reply = call("POST", f"{url}/_bulk", "".join(dumps(line) + "\n" for line in lines))
    assert not reply["errors"], reply["items"][0]


def fill(source: str) -> None:
    draw = random.Random(1)
    call("PUT", f"{source}/articles", ARTICLES)
    for first in range(0, DOCUMENTS, 5000):
        lines: list[Any] = []
        for n in range(first, first + 5000):
            extras = {"routing": f"r{n % 7}", "version": n + 1, "version_type": "external"}
            lines.append({"index": {"_id": f"ü/{n}", **(extras if n % 10 == 0 else {})}})
            lines.append(
                {
                    "n": n,
                    "text": " ".join(draw.choices(WORDS, k=draw.randint(1, 12))),
                    "tag": draw.choice(WORDS),
                    "at": f"2024-{draw.randint(1, 12):02}-{draw.randint(1, 28):02}",
                    "notes": [{"stars": draw.randint(1, 5)} for _ in range(n % 3)],
                }
            )
        bulk(f"{source}/articles", lines)
    parts = {"settings": {"number_of_replicas": 0}}
    call("PUT", f"{source}/_component_template/alone", {"template": parts})
    stream = {"index_patterns": ["events-*"], "data_stream": {}, "composed_of": ["alone"]}
    call("PUT", f"{source}/_index_template/events", stream)
    for first in (0, 500):
        lines = []
        for n in range(first, first + 500):
            # Each generation maps the field by its own values.
            code = n if first == 0 else f"code {n}"
            lines += [{"create": {}}, {"@timestamp": 1_700_000_000_000 + n, "code": code}]
        bulk(f"{source}/events-web", lines)
        call("POST", f"{source}/events-web/_rollover")


def results(url: str, index: str, search: dict[str, Any]) -> Any:
    reply = call("POST", f"{url}/{index}/_search", {"size": 50, "track_total_hits": True, **search})
    assert reply["hits"]["total"]["value"] > 0, search
    hits = reply["hits"]["hits"]
    # OpenSearch 3 leaves out a constant factor of BM25 that Elasticsearch has.
    scores = [hit["_score"] and round(hit["_score"] / hits[0]["_score"], 4) for hit in hits]
    return reply["hits"]["total"], [hit["_id"] for hit in hits], scores, reply.get("aggregations")


def main(program: str, target: str, source: str) -> None:
    fill(source)
    command = [program, "migrate", "--from", source, "--url", target]
    refused = subprocess.run(command, capture_output=True, text=True, check=False)
    assert refused.returncode == 1 and "field [hint]" in refused.stderr, refused.stderr
    assert count(target, "articles") == 0

    command.append("--skip-unsupported")
    with subprocess.Popen(command) as first:
        while count(target, "articles") == 0 and first.poll() is None:
            time.sleep(0.02)
        first.kill()
    copied = count(target, "articles")
    print(f"Killed after {copied} of {DOCUMENTS} documents.", flush=True)
    assert 0 < copied < DOCUMENTS
    for _ in range(2):
        subprocess.run(command, check=True)

    for index, search in SEARCHES:
        ours, theirs = results(target, index, search), results(source, index, search)
        assert ours == theirs, f"{search}\n{ours}\n{theirs}"

    call("POST", f"{target}/events-web/_rollover")
    call("POST", f"{source}/articles/_delete_by_query?q=n:7&refresh=true")
    assert subprocess.run(command, check=False).returncode == 1
    subprocess.run([*command, "--delete"], check=True)
    for index in ("articles", "events-web"):
        assert documents(target, index) == documents(source, index), index
    print(f"Every document is the same, and so are the results of {len(SEARCHES)} searches.")


if __name__ == "__main__":
    main(*sys.argv[1:])
