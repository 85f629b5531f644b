#!/usr/bin/env python3
"""Records what OpenSearch answers to each search in recorded/*.ndjson.

Add a line `{"search": BODY}` to a file, then run `./record.py http://127.0.0.1:9200`.
It creates and deletes one index, `query-recorded`.
"""

import json
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
INDEX = "query-recorded"


def call(method: str, url: str, body: str = "") -> Any:
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(url, body.encode() or None, headers, method=method)
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        return json.load(error)


def score_keywords(mapping: dict[str, Any]) -> None:
    """Elasticsearch scores keywords by BM25, which OpenSearch does only if asked."""
    if mapping.get("type") == "keyword":
        mapping["use_similarity"] = True
    for child in (mapping.get("properties", {}) | mapping.get("fields", {})).values():
        score_keywords(child)


def load(index_url: str) -> None:
    definition = json.loads((HERE / "index.json").read_text())
    definition["settings"]["similarity"] = {"default": {"type": "LegacyBM25"}}
    score_keywords(definition["mappings"])
    created = call("PUT", index_url, json.dumps(definition))
    documents = (HERE / "documents.ndjson").read_text().splitlines()
    bulk = "".join(f'{{"index":{{"_id":"{n}"}}}}\n{line}\n' for n, line in enumerate(documents))
    if "error" in created or call("POST", f"{index_url}/_bulk?refresh", bulk)["errors"]:
        sys.exit(f"could not load the documents: {created}")


def answer(index_url: str, search: dict[str, Any]) -> dict[str, Any]:
    """The hits, without `_source` unless the search mentions it, or the status of a refusal."""
    reply = call("POST", f"{index_url}/_search", json.dumps({"_source": False} | search))
    if "error" in reply:
        return {"status": reply["status"]}
    hits = [{key: hit[key] for key in hit if key != "_index"} for hit in reply["hits"]["hits"]]
    return {"total": reply["hits"].get("total"), "hits": hits}


def main() -> None:
    index_url = f"{sys.argv[1]}/{INDEX}"
    try:
        load(index_url)
        for path in sorted(HERE.glob("recorded/*.ndjson")):
            searches = [json.loads(line)["search"] for line in path.read_text().splitlines()]
            cases = [{"search": search} | answer(index_url, search) for search in searches]
            lines = [json.dumps(case, ensure_ascii=False, separators=(",", ":")) for case in cases]
            path.write_text("\n".join(lines) + "\n")
    finally:
        call("DELETE", index_url)


if __name__ == "__main__":
    main()
