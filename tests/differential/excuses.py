"""Differences that are known and right. docs/differential.md explains each, under its name."""

from compare import DifferenceError
from searches import Search


def excuse(search: Search, difference: DifferenceError) -> str | None:
    if difference.path == "status" and str(difference.theirs).startswith("500"):
        return "reference-fails" if str(difference.ours).startswith("200") else None
    if difference.path == "_shards.failures" and not difference.ours:
        return "reference-fails"
    return None
