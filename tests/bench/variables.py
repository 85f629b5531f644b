"""Draws the values of a task's variables from a corpus, and puts them into its request."""

from __future__ import annotations

import random
import re
from datetime import datetime, timedelta

from driver import Json
from loading import Corpus


def draw(spec: Json, doc: Json, corpus: Corpus, rng: random.Random) -> Json:
    """One value for a workload variable, or None if `doc` cannot supply it."""
    kind = spec["kind"]
    if kind == "window":
        first, last = (datetime.fromisoformat(spec[key]) for key in ("from", "to"))
        width = timedelta(hours=spec["hours"])
        start = first + (last - first - width) * rng.random()
        ends = {"gte": start, "lt": start + width}
        return {key: f"{end:%Y-%m-%dT%H:%M:%S}Z" for key, end in ends.items()}
    if kind == "id_span":
        count = min(spec["docs"], len(corpus.ids))
        at = rng.randint(0, len(corpus.ids) - count)
        return {"gte": corpus.ids[at], "lte": corpus.ids[at + count - 1]}
    if kind == "unique":
        return f"{rng.getrandbits(64):x}"
    value = doc[spec["field"]]
    if kind == "value":
        return rng.choice(value or [None]) if isinstance(value, list) else value
    if kind == "around":
        return {"gte": value // spec["factor"], "lte": value * spec["factor"]}
    if kind == "misspelt":
        word = rng.choice(re.findall(r"\b[a-z]{5,}\b", value) or [""])
        at = rng.randrange(1, len(word)) if word else 0
        return word and word[:at] + rng.choice("aeiou") + word[at + 1 :] or None
    if kind == "pattern":
        word, chars = rng.choice(value.lower().split()), spec["chars"]
        part = word[:chars] if spec["part"] == "first" else word[-chars:]
        is_plain = len(part) == chars and re.fullmatch("[a-z/]+", part)
        return spec["template"].format(part) if is_plain else None
    count = rng.randint(spec["min"], spec["max"])
    if kind == "words":
        words = sorted(set(re.findall(r"\b[a-z]{3,}\b", value.lower())))
        return " ".join(rng.sample(words, count)) if len(words) >= count else None
    # A long start of a word has few expansions. Servers keep different ones if they must choose.
    end = rf"[a-z]{{{spec['last_letters']}}}" if "last_letters" in spec else "[a-z]+(?= )"
    pattern = {
        "phrase": rf"(?<= )(?:[a-z]+ ){{{count - 1}}}{end}",
        "japanese": rf"[\u30a1-\u30fa\u30fc\u4e00-\u9fff]{{{count},}}",
    }[kind]
    return rng.choice(re.findall(pattern, value) or [None])


def fill(template: Json, values: Json) -> Json:
    """A string that is `$name` becomes that value. `${name}` inside a string becomes its text."""
    if isinstance(template, dict):
        return {key: fill(item, values) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if isinstance(template, str) and re.fullmatch(r"\$\w+", template):
        return values[template[1:]]
    if isinstance(template, str):
        return re.sub(r"\$\{(\w+)\}", lambda found: str(values[found[1]]), template)
    return template
