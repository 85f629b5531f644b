"""Sends one search to both servers. docs/differential.md explains each excuse, under its name."""

import copy
from dataclasses import dataclass, replace
from typing import Any

from compare import DifferenceError, compare
from searches import Search
from server import Json, Reply, Server

BOUND = "doc_count_error_upper_bound"


@dataclass(frozen=True)
class Verdict:
    has_hits: bool
    difference: DifferenceError | None
    excuse: str | None


def judge(search: Search, sakuin: Server, reference: Server) -> Verdict:
    ours, theirs = search.send(sakuin), search.send(reference)
    hits = theirs.body.get("hits", {})
    total = hits.get("total")
    has_hits = bool(hits.get("hits") or (total["value"] if isinstance(total, dict) else total))
    difference = _difference(search, ours, theirs, reference)
    excuse = _excuse(search, ours, theirs, reference) if difference else None
    return Verdict(has_hits, difference, excuse)


def _difference(
    search: Search, ours: Reply, theirs: Reply, reference: Server
) -> DifferenceError | None:
    if ours.status != theirs.status:
        shown = [f"{reply.status} {reply.body.get('error', '')}" for reply in (ours, theirs)]
        return DifferenceError("status", *shown)
    try:
        compare(
            copy.deepcopy(ours.body),
            copy.deepcopy(theirs.body),
            lambda ids: _hits(search, ids, reference),
        )
    except DifferenceError as difference:
        return difference
    return None


def _hits(search: Search, ids: list[str], reference: Server) -> list[Json]:
    body = {key: value for key, value in search.body.items() if key not in ("aggs", "from")}
    filters = [{"ids": {"values": ids}}, body.get("post_filter", {"match_all": {}})]
    body |= {"post_filter": {"bool": {"filter": filters}}, "size": len(ids)}
    hits: list[Json] = (
        replace(search, body=body).send(reference).body.get("hits", {}).get("hits", [])
    )
    return hits


def _has_failed(reply: Reply) -> bool:
    return reply.status != 200 or bool(reply.body.get("_shards", {}).get("failed"))


def _tighten(ours: Any, theirs: Any) -> int:
    """Gives the reference sakuin's bound for each term where its own is looser."""
    if isinstance(ours, list) and isinstance(theirs, list):
        return sum(map(_tighten, ours, theirs))
    if not isinstance(ours, dict) or not isinstance(theirs, dict):
        return 0
    changed = 0
    if "buckets" in ours and BOUND in theirs:
        for our, their in zip(ours["buckets"], theirs.get("buckets", []), strict=False):
            if 0 <= our.get(BOUND, -1) < their.get(BOUND, -1) <= theirs[BOUND]:
                their[BOUND] = our[BOUND]
                changed += 1
    return changed + sum(_tighten(ours.get(key), value) for key, value in theirs.items())


def _excuse(search: Search, ours: Reply, theirs: Reply, reference: Server) -> str | None:
    if _has_failed(ours):
        return None
    if _has_failed(theirs):
        return None if theirs.status == 400 else "reference-fails"
    mended = copy.deepcopy(theirs)
    if _tighten(ours.body, mended.body) and not _difference(search, ours, mended, reference):
        return "reference-error-bound"
    plain = search.without_shortcuts()
    again = plain.send(reference)
    if search.body.get("track_total_hits", True) is not True and "hits" in again.body:
        # The plain search counted further than this one asked for.
        del again.body["hits"]["total"]
        again.body["hits"] |= {
            key: value for key, value in theirs.body["hits"].items() if key == "total"
        }
    return None if _difference(plain, ours, again, reference) else "reference-shortcut"
