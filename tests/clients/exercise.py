"""Uses one Python client as an application would: `exercise.py MODULE URL`."""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

DOCUMENTS = 1200
MAPPINGS = {
    "properties": {
        "title": {"type": "text"},
        "genre": {"type": "keyword"},
        "year": {"type": "integer"},
    }
}


def check(found: object, expected: object) -> None:
    if found != expected:
        raise AssertionError(f"found {found!r}, expected {expected!r}")


def check_raises(error: type[Exception], phrase: str, call: Callable[[], object]) -> None:
    try:
        call()
    except error as raised:
        check(phrase in str(raised), True)
    else:
        raise AssertionError(f"no {error.__name__}")


def load(client: Any, helpers: ModuleType, index: str) -> None:
    client.indices.create(
        index=index, body={"settings": {"number_of_shards": 3}, "mappings": MAPPINGS}
    )
    actions = [
        {"_index": index, "_id": n, "title": f"book {n}", "genre": f"g{n % 3}", "year": n}
        for n in range(DOCUMENTS)
    ]
    actions.append({"_index": index, "_id": "bad", "year": "not a year"})
    succeeded, failures = helpers.bulk(client, actions, raise_on_error=False)
    check(succeeded, DOCUMENTS)
    check([(it["index"]["_id"], it["index"]["status"]) for it in failures], [("bad", 400)])
    client.indices.refresh(index=index)


def search(client: Any, helpers: ModuleType, index: str) -> None:
    found = client.search(index=index, body={"query": {"match": {"title": "7"}}})
    check([hit["_source"]["year"] for hit in found["hits"]["hits"]], [7])

    aggs = {"genres": {"terms": {"field": "genre"}, "aggs": {"last": {"max": {"field": "year"}}}}}
    buckets = client.search(index=index, body={"size": 0, "aggs": aggs})["aggregations"]["genres"]
    check(
        [(it["key"], it["doc_count"], it["last"]["value"]) for it in buckets["buckets"]],
        [("g0", 400, 1197), ("g1", 400, 1198), ("g2", 400, 1199)],
    )

    scanned = helpers.scan(client, index=index, size=500)
    check(sorted(int(hit["_id"]) for hit in scanned), list(range(DOCUMENTS)))
    check(client.cat.count(index=index, format="json")[0]["count"], str(DOCUMENTS))


def edit(client: Any, module: ModuleType, index: str) -> None:
    key = "a/b c?索"
    check(client.index(index=index, id=key, body={"year": 1})["result"], "created")
    client.update(index=index, id=key, body={"doc": {"genre": "new"}})
    check(client.get(index=index, id=key)["_source"], {"year": 1, "genre": "new"})
    check(bool(client.exists(index=index, id=key)), True)

    check_raises(
        module.ConflictError,
        "version_conflict_engine_exception",
        lambda: client.create(index=index, id=key, body={"year": 2}),
    )
    check_raises(
        module.NotFoundError, "index_not_found_exception", lambda: client.search(index="absent")
    )
    check_raises(
        module.exceptions.RequestError,
        "nope",
        lambda: client.search(index=index, body={"query": {"nope": {}}}),
    )


def main(name: str, url: str) -> None:
    module = importlib.import_module(name)
    helpers = importlib.import_module(f"{name}.helpers")
    connect = module.OpenSearch if name == "opensearchpy" else module.Elasticsearch
    client = connect(url, http_compress=True)
    index = f"python-{name}"

    check(client.ping(), True)
    check("sakuin" in client.info()["tagline"], True)
    load(client, helpers, index)
    search(client, helpers, index)
    edit(client, module, index)
    client.indices.delete(index=index)
    check(bool(client.indices.exists(index=index)), False)
    print(f"ok: Python, {name} {module.__versionstr__}")


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2])
