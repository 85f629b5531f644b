"""A minimal REST client for the transfer tests."""

import json
import urllib.request
from typing import Any

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def call(method: str, url: str, body: Any = None) -> Any:
    text = body if isinstance(body, str) else json.dumps(body)
    data = None if body is None else text.encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    with OPENER.open(request, timeout=300) as reply:
        return json.load(reply)


def count(url: str, index: str) -> int:
    call("POST", f"{url}/{index}/_refresh?ignore_unavailable=true")
    return int(call("GET", f"{url}/{index}/_count?ignore_unavailable=true")["count"])


def documents(url: str, index: str) -> dict[str, Any]:
    """Each document's routing, version and source, by its id."""
    found: dict[str, Any] = {}
    page = call("POST", f"{url}/{index}/_search?scroll=5m", {"size": 5000, "version": True})
    while hits := page["hits"]["hits"]:
        found |= {it["_id"]: (it.get("_routing"), it["_version"], it["_source"]) for it in hits}
        more = {"scroll": "5m", "scroll_id": page["_scroll_id"]}
        page = call("POST", f"{url}/_search/scroll", more)
    return found
