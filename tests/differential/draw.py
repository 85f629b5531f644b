"""Draws random fields, values and options for requests, from a corpus's own documents."""

from dataclasses import dataclass, replace
from datetime import datetime
from random import Random
from typing import Any, Self, TypeVar

from corpus import Corpus, values, words
from server import Json

T = TypeVar("T")
ZONES = ["UTC", "+05:30", "-08:00", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"]


@dataclass(frozen=True)
class Draw:
    random: Random
    corpus: Corpus
    index: str
    # Most values come from this one document, so that clauses tend to match together.
    document: Json
    # Deleted documents are merged away, so scores and term dictionaries are comparable.
    is_expunged: bool
    # Generates only the basic queries and options, for the `scores` profile.
    is_basic: bool = False
    is_nested: bool = False

    def inside_nested(self, *, is_nested: bool = True) -> Self:
        return replace(self, is_nested=is_nested)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def one(self, *choices: T) -> T:
        return self.random.choice(choices)

    def between(self, low: int, high: int) -> int:
        return self.random.randint(low, high)

    def options(self, probability: float = 0.25, /, **choices: list[Any]) -> Json:
        """Each option, with some chance, set to one of its choices."""
        return {name: self.one(*each) for name, each in choices.items() if self.chance(probability)}

    def fields(self, *types: str) -> list[str]:
        """Falls back on the fields outside the nested objects, where they have none of a type."""
        return self.corpus.fields(*types, nested=self.is_nested) or self.corpus.fields(*types)

    def field(self, *types: str) -> str:
        return self.one(*self.fields(*types))

    def type_of(self, name: str) -> str:
        return self.corpus.types[name]

    def value(self, name: str) -> Any:
        found = values(self.document, name) if self.chance(0.9) else []
        return self.one(*found) if found else self.other_value(name)

    def other_value(self, name: str) -> Any:
        while not (found := values(self.random.choice(self.corpus.documents), name)):
            pass
        return self.one(*found)

    def ordered(self, name: str, count: int) -> list[Any]:
        """One value of the document's, and others', in the field's order."""
        drawn = [self.value(name)] + [self.other_value(name) for _ in range(count - 1)]
        if self.type_of(name) == "date":
            return sorted(drawn, key=datetime.fromisoformat)
        if self.type_of(name) == "ip":
            return sorted(drawn, key=lambda ip: [int(part) for part in ip.split(".")])
        return sorted(drawn)

    def words(self, name: str, most: int) -> list[str]:
        """Up to `most` words that follow each other."""
        while not (found := words(self.value(name))):
            pass
        start = self.random.randrange(len(found))
        return found[start : start + self.between(1, most)]

    def word(self, name: str) -> str:
        return self.words(name, 1)[0].lower()

    def misspelt(self, word: str) -> str:
        at = self.random.randrange(len(word))
        return word[:at] + self.one("", "e", word[at] * 2) + word[at + 1 :]

    def point(self) -> Any:
        lat, lon = round(self.random.uniform(38, 57), 3), round(self.random.uniform(-5, 25), 3)
        return self.one({"lat": lat, "lon": lon}, [lon, lat], f"{lat},{lon}")
