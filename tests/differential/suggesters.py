"""Compares generated suggesters, and queries on `search_as_you_type`, with OpenSearch's answers.

It makes its own corpus, whose words are near enough to each other to be suggested.
"""

import argparse
import json
import re
import sys
from collections import Counter
from dataclasses import dataclass
from random import Random
from typing import Any

from compare import DifferenceError, compare_json
from server import Json, Server
from shrink import shrink

DOCUMENTS = 600
MIN_WITH_HITS = 0.5
SYLLABLES = ["ka", "ki", "ro", "ra", "sen", "san", "to", "mi", "né", "st", "o", "語"]
STOP_WORDS = ["the", "of"]
CATEGORIES = ["cafe", "cake", "bar", "barn", "shop"]
CONTEXTS = [
    {"name": "kind", "type": "category", "path": "kind"},
    {"name": "place", "type": "geo", "precision": 3},
]
ANALYSIS = {
    "filter": {
        "shingles": {"type": "shingle", "max_shingle_size": 3},
        "synonyms": {"type": "synonym", "synonyms": ["kaki, roto"]},
    },
    "analyzer": {
        "trigram": {"tokenizer": "standard", "filter": ["lowercase", "shingles"]},
        "reverse": {"tokenizer": "standard", "filter": ["lowercase", "reverse"]},
        "synonym": {"tokenizer": "standard", "filter": ["lowercase", "synonyms"]},
    },
}
FIELDS = {
    "text": {
        "type": "text",
        "fields": {name: {"type": "text", "analyzer": name} for name in ("trigram", "reverse")},
    },
    "kind": {"type": "keyword"},
    "typed": {"type": "search_as_you_type", "analyzer": "stop", "max_shingle_size": 3},
    "plain": {"type": "completion"},
    "stopped": {"type": "completion", "analyzer": "stop", "max_input_length": 12},
    "joined": {
        "type": "completion",
        "analyzer": "stop",
        "preserve_separators": False,
        "preserve_position_increments": False,
    },
    "placed": {"type": "completion", "contexts": CONTEXTS},
}
SPELLING: dict[str, list[Any]] = {
    "suggest_mode": ["missing", "popular", "always", "always"],
    "sort": ["score", "frequency"],
    "string_distance": ["internal", "damerau_levenshtein", "levenshtein", "jaro_winkler", "ngram"],
    "accuracy": [0.2, 0.7],
    "max_edits": [1, 2],
    "max_inspections": [1, 10],
    "prefix_length": [0, 2],
    "min_word_length": [2, 5],
    "max_term_freq": [0.5, 4],
    "min_doc_freq": [0.02, 2],
    "size": [1, 3, 8],
}
SMOOTHINGS = [
    {"stupid_backoff": {"discount": 0.2}},
    {"laplace": {"alpha": 0.7}},
    {"linear": {"trigram_lambda": 0.6, "bigram_lambda": 0.3, "unigram_lambda": 0.1}},
]


@dataclass(frozen=True)
class Generator:
    random: Random
    titles: list[str]

    def options(self, choices: dict[str, list[Any]], probability: float = 0.25) -> Json:
        chosen = [name for name in choices if self.random.random() < probability]
        return {name: self.random.choice(choices[name]) for name in chosen}

    def misspelt(self, text: str) -> str:
        at = self.random.randrange(len(text))
        change = self.random.choice(["", "a", text[at] * 2, text[at]])
        swapped = text[:at] + text[at : at + 2][::-1] + text[at + 2 :]
        return swapped if self.random.random() < 0.2 else text[:at] + change + text[at + 1 :]

    def misspelt_words(self) -> str:
        words = self.random.choice(self.titles).split()
        return " ".join(self.misspelt(it) if self.random.random() < 0.5 else it for it in words)

    def start(self) -> str:
        return self.random.choice(self.titles)[: self.random.randint(1, 14)]

    def term(self) -> Json:
        options = self.options(SPELLING | {"shard_size": [2, 20], "analyzer": ["whitespace"]})
        return {"text": self.misspelt_words(), "term": {"field": "text"} | options}

    def phrase(self) -> Json:
        direct = {"field": self.random.choice(["text", "text.trigram"])} | self.options(SPELLING)
        filters = {"field": "text.reverse", "pre_filter": "reverse", "post_filter": "reverse"}
        query = {"source": {"match_phrase": {"{{field}}": "{{suggestion}}"}}}
        collate = {"query": query, "params": {"field": "text"}}
        choices: dict[str, list[Any]] = {
            "direct_generator": [[direct], [direct, filters | self.options(SPELLING)]],
            "smoothing": SMOOTHINGS,
            "confidence": [0, 0, 0.5, 2],
            "max_errors": [0.3, 1, 3],
            "gram_size": [1, 2, 3],
            "real_word_error_likelihood": [0.5],
            "size": [1, 8],
            "shard_size": [2, 10],
            "token_limit": [5],
            "analyzer": ["standard", "synonym"],
            "highlight": [{"pre_tag": "<", "post_tag": ">"}],
            "collate": [collate, collate | {"prune": True}],
        }
        field = self.random.choice(["text", "text.trigram", "text.trigram"])
        phrase = {"field": field} | self.options(choices, 0.35)
        return {"text": self.misspelt_words(), "phrase": phrase}

    def completion(self) -> Json:
        field = self.random.choice(["plain", "stopped", "joined", "placed"])
        options = {"field": field} | self.options({"size": [1, 12], "skip_duplicates": [True]})
        if field == "placed":
            options["contexts"] = self.contexts()
        match self.random.choice(["prefix", "prefix", "fuzzy", "fuzzy", "regex"]):
            case "regex":
                rest = self.random.choice([".", "[a-k]", "(ro|s)", ".*sen", "a?o"])
                start = self.random.choice([it for it in SYLLABLES if it.isascii()])
                return {"regex": start + rest, "completion": options}
            case "fuzzy":
                fuzzy: dict[str, list[Any]] = {
                    "fuzziness": [0, 2, "AUTO"],
                    "transpositions": [False],
                    "min_length": [1, 5],
                    "prefix_length": [0, 2],
                }
                # OpenSearch garbles the exact part of a prefix that it takes byte by byte.
                prefix = self.misspelt(self.start())
                is_aware = not prefix[:2].isascii() or self.random.random() < 0.3
                # With contexts, it matches a space near the start against a separator of its own.
                if field == "placed" and not prefix[:3].isalpha():
                    fuzzy["prefix_length"] = [2]
                options["fuzzy"] = self.options(fuzzy) | {"unicode_aware": is_aware}
                return {"prefix": prefix, "completion": options}
        return {"prefix": self.start(), "completion": options}

    def contexts(self) -> Json:
        def category() -> Any:
            name = self.random.choice(CATEGORIES)
            boosted = {"context": name, "boost": self.random.randint(1, 4)}
            return self.random.choice([name, boosted, {"context": "ca", "prefix": True}])

        place = self.options({"precision": [2, "500km"], "boost": [3], "neighbours": [[2]]})
        chosen: dict[str, list[Any]] = {
            "kind": [category(), [category(), category()]],
            "place": [point(self.random) | place, {"context": point(self.random)} | place],
        }
        return self.options(chosen, 0.6) or {"kind": category()}

    def as_you_type(self) -> Json:
        text = " ".join(self.random.choice(self.titles).split()[self.random.randint(0, 1) :])
        text = text[: self.random.randint(1, 26)]
        field = self.random.choice(["typed", "typed", "typed._2gram", "typed._3gram"])
        fields = ["typed", "typed._2gram", "typed._3gram"]
        kind = self.random.choice(["match", "match_phrase", "match_bool_prefix", "prefix"])
        # The manual gives the two ways in which a phrase prefix of several shingles differs.
        phrase = {"query": re.sub(r"( (the|of))+ ?$", "", text), "max_expansions": 1000}
        queries: list[Json] = [
            {"multi_match": {"query": text, "type": "bool_prefix", "fields": fields}},
            {kind: {field: text}},
            {"constant_score": {"filter": {"match_phrase_prefix": {field: phrase}}}},
            {"match": {"typed._index_prefix": text}},
        ]
        query = self.random.choice(queries)
        return {"query": query, "sort": ["_score", "n"], "_source": False}

    def search(self) -> Json:
        kind = self.random.choice([self.term, self.phrase, self.completion, self.completion, None])
        if kind is None:
            return self.as_you_type()
        return {"suggest": {"s": kind()}} | self.options({"_source": [False, ["n"]]}, 0.7)


def point(random: Random) -> Json:
    return {"lat": round(random.uniform(45, 55), 3), "lon": round(random.uniform(-5, 10), 3)}


def make_titles(random: Random) -> list[str]:
    words = ["".join(random.choices(SYLLABLES, k=random.randint(2, 3))) for _ in range(300)]
    words = [*STOP_WORDS, "kaki", "roto", *words]
    popularity = [1 / (rank + 8) for rank in range(len(words))]
    drawn = [random.choices(words, popularity, k=random.randint(2, 5)) for _ in range(DOCUMENTS)]
    titles = [" ".join(title).capitalize() for title in drawn]
    return titles[:-40] + titles[:40]


def load(server: Server, index: str, random: Random, titles: list[str], *, is_ours: bool) -> None:
    settings: Json = {"number_of_shards": 3, "number_of_replicas": 0, "analysis": ANALYSIS}
    settings |= {} if is_ours else {"similarity": {"default": {"type": "LegacyBM25"}}}
    mappings = {"properties": FIELDS | {"n": {"type": "long"}}}
    server.send("DELETE", f"/{index}")
    server.call("PUT", f"/{index}", {"settings": settings, "mappings": mappings})
    lines: list[Json] = []
    weights = random.sample(range(9999), len(titles))
    for n, (title, weight) in enumerate(zip(titles, weights, strict=True)):
        weighted = {"input": title, "weight": weight}
        document = {"n": n, "text": title, "typed": title, "kind": random.sample(CATEGORIES, 2)}
        document |= dict.fromkeys(["plain", "stopped", "joined"], weighted)
        document["placed"] = weighted | {"contexts": {"place": point(random)}}
        lines += [{"index": {"_id": str(n)}}, document]
    server.call("POST", f"/{index}/_bulk", lines)
    server.call("POST", f"/{index}/_refresh")
    server.call("POST", f"/{index}/_forcemerge?max_num_segments=1")
    server.call("POST", f"/{index}/_refresh")


def answer(server: Server, index: str, body: Json) -> Json:
    reply = server.send("POST", f"/{index}/_search", body)
    entries = reply.body.get("suggest", {}).get("s", [])
    for option in (option for entry in entries for option in entry["options"]):
        for values in option.get("contexts", {}).values():
            values.sort()
    return {"status": reply.status, "hits": reply.body.get("hits"), "suggest": entries}


def difference(servers: list[Server], index: str, body: Json) -> DifferenceError | None:
    try:
        compare_json("answer", *(answer(server, index, body) for server in servers))
    except DifferenceError as found:
        return found
    return None


def compare(servers: list[Server], index: str, seed: str, requests: int, show: int) -> bool:
    """`servers` are sakuin and OpenSearch. Prints the first differences, and says if none was found."""
    titles, tally = make_titles(Random(seed)), Counter[str]()
    try:
        for server in servers:
            load(server, index, Random(seed), titles, is_ours=server is servers[0])
        for number in range(requests):
            body = Generator(Random(f"{seed}/suggest/{number}"), titles).search()
            theirs = answer(servers[1], index, body)
            found = [entry["options"] for entry in theirs["suggest"]]
            tally.update(with_hits=any(found) or bool((theirs["hits"] or {}).get("hits")))
            if difference(servers, index, body):
                tally["different"] += 1
                if tally["different"] <= show:
                    report(servers, index, number, body)
    finally:
        for server in servers:
            server.send("DELETE", f"/{index}")
    print(
        f"suggesters, seed {seed}: {requests} requests, {tally['with_hits']} with options or hits, "
        f"{tally['different']} different"
    )
    return not tally["different"] and tally["with_hits"] >= MIN_WITH_HITS * requests


def _is_like(smaller: Json, body: Json) -> bool:
    return all(smaller.get(key) for key in ("query", "suggest") if key in body)


def report(servers: list[Server], index: str, number: int, body: Json) -> None:
    def still_differs(smaller: Json) -> bool:
        found = difference(servers, index, smaller)
        return found is not None and found.path != "answer.status" and _is_like(smaller, body)

    least = shrink(body, still_differs)
    shown = json.dumps(least, ensure_ascii=False)
    print(f"#{number} POST /{index}/_search {shown}\n    {difference(servers, index, least)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sakuin", help="a running sakuin's URL")
    parser.add_argument("reference", help="OpenSearch's URL")
    parser.add_argument("--index", default="differential-suggest", help="it is replaced")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--show", type=int, default=20, help="how many differences to print")
    options = parser.parse_args()
    servers = [Server([options.sakuin]), Server([options.reference])]
    return 0 if compare(servers, options.index, options.seed, options.requests, options.show) else 1


if __name__ == "__main__":
    sys.exit(main())
