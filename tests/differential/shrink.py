"""Shrinks a request to the smallest one that still shows a difference."""

from collections.abc import Callable, Iterator
from typing import Any

from server import Json

# Without these, ties and approximations would differ for reasons of their own.
NEVER_REMOVED = (
    "sort",
    "window_size",
    "max_expansions",
    "precision_threshold",
    "percents",
    "values",
)
CLAUSES = ("must", "filter", "should", "queries", "query", "positive")
MAX_TRIES = 300


def shrink(body: Json, still_differs: Callable[[Json], bool]) -> Json:
    tries = 0
    while tries < MAX_TRIES:
        for smaller in _smaller(body):
            tries += 1
            if tries <= MAX_TRIES and still_differs(smaller):
                body = smaller
                break
        else:
            break
    return body


def _smaller(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for at, item in enumerate(value):
            if len(value) > 1:
                yield value[:at] + value[at + 1 :]
            yield from ([*value[:at], each, *value[at + 1 :]] for each in _smaller(item))
    if isinstance(value, dict):
        keys = [key for key in value if key not in NEVER_REMOVED and not key.startswith("size_")]
        yield from ({k: v for k, v in value.items() if k != key} for key in keys)
        yield from _clauses(value)
        for key in keys:
            yield from (value | {key: each} for each in _smaller(value[key]))


def _clauses(query: Json) -> Iterator[Json]:
    """The queries directly inside a compound one."""
    body = next(iter(query.values()), None)
    for key in CLAUSES if len(query) == 1 and isinstance(body, dict) else ():
        inner = body.get(key) if body else None
        clauses = inner if isinstance(inner, list) else [inner]
        yield from (clause for clause in clauses if isinstance(clause, dict))
