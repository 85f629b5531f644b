"""For upgrade tests: stores data of every kind, and later checks that it reads back the same."""

import json
from typing import Any

from kube import wait_for
from search import Client, corpus

MAPPINGS = {
    "properties": {
        "title": {"type": "text", "analyzer": "english"},
        "tag": {"type": "keyword"},
        "at": {"type": "date"},
        "number": {"type": "long"},
        "place": {"type": "geo_point"},
        "parts": {"type": "nested", "properties": {"size": {"type": "long"}}},
    }
}
SEARCH = {
    "query": {"nested": {"path": "parts", "query": {"range": {"parts.size": {"gte": 20}}}}},
    "post_filter": {"match": {"title": "running"}},
    "aggs": {"tags": {"terms": {"field": "tag"}}},
    "sort": ["at", "number"],
    "seq_no_primary_term": True,
    "version": True,
    "size": 100,
}
DEFINITIONS = [
    "/_alias/even",
    "/_component_template/base",
    "/_index_template/events",
    "/_template/old",
    # Release 0.1 lacks the members that are left out here.
    "/_ilm/policy/monthly?filter_path=-*.modified_date",
    "/_data_stream/events-shop?filter_path=-*.prefer_ilm,-*.settings,-*.next_generation_managed_by",
    "/_snapshot/vault",
    "/things/_mapping",
    "/things/_settings",
    "/_cat/indices/closed?format=json&h=index,status,uuid&expand_wildcards=all",
]


def thing(number: int) -> dict[str, Any]:
    return {
        "title": f"runs number {number}",
        "tag": "odd" if number % 2 else "even",
        "at": f"2026-01-{number % 28 + 1:02}",
        "place": [number, 1],
        "parts": [{"size": number}, {"size": 1}],
        "number": number,
    }


def store_everything(client: Client) -> None:
    alias = {"even": {"filter": {"term": {"tag": "even"}}}}
    shards = {"number_of_shards": 2, "number_of_replicas": 1}
    client.ok("PUT", "/things", {"settings": shards, "mappings": MAPPINGS, "aliases": alias})
    client.load("things", {str(number): thing(number) for number in range(60)})
    client.ok("DELETE", "/things/_doc/30")
    client.ok("POST", "/things/_update/31?refresh", {"doc": {"tag": "changed"}})
    client.load("closed", corpus())
    client.ok("POST", "/closed/_close")

    policy = {"phases": {"delete": {"min_age": "30d", "actions": {"delete": {}}}}}
    client.ok("PUT", "/_ilm/policy/monthly", {"policy": policy})
    client.ok("PUT", "/_component_template/base", {"template": {"mappings": MAPPINGS}})
    stream = {"index_patterns": ["events-*"], "data_stream": {}, "composed_of": ["base"]}
    client.ok("PUT", "/_index_template/events", stream)
    client.ok("PUT", "/_template/old", {"index_patterns": ["old-*"], "mappings": MAPPINGS})
    for number in (20, 21):
        event = {"@timestamp": "2026-01-01", **thing(number)}
        client.ok("POST", "/events-shop/_doc?refresh", event)
        client.ok("POST", "/events-shop/_rollover")

    client.ok("PUT", "/_snapshot/vault", {"type": "fs", "settings": {"location": "vault"}})
    client.ok("PUT", "/_snapshot/vault/before?wait_for_completion", {"indices": "things"})


def observe(client: Client) -> dict[str, Any]:
    wait_for("green", lambda: client.ok("GET", "/_cluster/health")["status"] == "green")
    seen = {path: client.ok("GET", path) for path in DEFINITIONS}
    for name in ("things", "even", "events-shop"):
        reply = client.ok("POST", f"/{name}/_search", SEARCH)
        assert reply["hits"]["hits"] and not reply["_shards"]["failed"], reply
        seen[name] = reply["hits"], reply["aggregations"]
    seen["snapshot"] = client.ok("GET", "/_snapshot/vault/before")["snapshots"][0]["uuid"]
    return seen


def expect_everything(client: Client, before: dict[str, Any], copy: str) -> None:
    """Also restores the snapshot, as the index `copy`, and looks into the closed index."""
    for name, now in observe(client).items():
        assert now == before[name], f"{name}:\n{json.dumps(before[name])}\n{json.dumps(now)}"
    rename = {"rename_pattern": "things", "rename_replacement": copy, "include_aliases": False}
    client.ok("POST", "/_snapshot/vault/before/_restore?wait_for_completion", rename)
    assert client.documents(copy) == client.documents("things")
    client.ok("DELETE", f"/{copy}")
    client.ok("POST", "/closed/_open")
    assert client.documents("closed") == corpus()
    client.ok("POST", "/closed/_close")
