"""Keeps indices as they are under steady updates: with deleted documents and many small segments."""

from __future__ import annotations

import itertools

from driver import Side, log, render, single
from loading import Corpus

DELETED_SHARE = 10
REFRESHES = 40
STEADY_DOCUMENTS = 100


class Churn:
    """Writes documents again unchanged, so that every answer stays the same."""

    def __init__(self, corpus: Corpus, sides: list[Side]) -> None:
        self.corpus, self.sides = corpus, sides
        numbered = itertools.islice(corpus.lines(), 0, None, DELETED_SHARE)
        actions = [b'{"index":{"_id":"%d"}}\n%s' % it for it in numbered]
        self.actions = itertools.cycle(actions)
        log(f"overwriting a tenth of {corpus.name}")
        for _ in range(REFRESHES):
            self.write(len(corpus.ids) // DELETED_SHARE // REFRESHES)

    def write(self, documents: int = STEADY_DOCUMENTS) -> None:
        body = b"".join(itertools.islice(self.actions, documents))
        for side in self.sides:
            path = f"/{side.index(self.corpus.name)}/_bulk?refresh=true"
            side.drive([single(render("POST", path, body))], 1)
