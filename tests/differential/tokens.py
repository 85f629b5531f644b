#!/usr/bin/env python3
"""Compares sakuin's `_analyze` with OpenSearch's. See README.md."""

import argparse
import bisect
import itertools
import random
import re
import sys
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from server import Json, Server

# A term, its offsets in its own text, its type, its position and how many positions it spans.
Token = tuple[str, int, int, str, int, int]
INDEX = "analysis-tokens"
BATCH = 2000

# Each language's code in Django, and its stemmers beside the one of its own name.
LANGUAGES = {
    "arabic": "ar",
    "armenian": "hy",
    "basque": "eu",
    "bengali": "bn",
    "brazilian": "pt",
    "bulgarian": "bg",
    "catalan": "ca",
    "czech": "cs",
    "danish": "da",
    "dutch": "nl",
    "english": "en porter porter2 kstem minimal_english possessive_english",
    "estonian": "et",
    "finnish": "fi light_finnish",
    "french": "fr light_french minimal_french",
    "galician": "gl minimal_galician",
    "german": "de german2 light_german minimal_german",
    "greek": "el",
    "hindi": "hi",
    "hungarian": "hu light_hungarian",
    "indonesian": "id",
    "irish": "ga",
    "italian": "it light_italian",
    "latvian": "lv",
    "lithuanian": "lt",
    "nepali": "ne",
    "norwegian": "nb light_norwegian minimal_norwegian light_nynorsk minimal_nynorsk",
    "persian": "fa",
    "portuguese": "pt light_portuguese minimal_portuguese portuguese_rslp",
    "romanian": "ro",
    "russian": "ru light_russian",
    "serbian": "sr",
    "sorani": "ckb",
    "spanish": "es light_spanish",
    "swedish": "sv light_swedish",
    "tamil": "ta",
    "thai": "th",
    "turkish": "tr",
}


def listed(items: str) -> list[str]:
    return items.split()


JOINING = {"catenate_words": True, "catenate_numbers": True, "preserve_original": True}
TOKENIZERS: list[str | Json] = [
    *listed("standard uax_url_email whitespace letter lowercase keyword pattern"),
    *listed("ngram edge_ngram path_hierarchy classic thai"),
    {"type": "classic", "max_token_length": 3},
    {"type": "standard", "max_token_length": 3},
    {"type": "whitespace", "max_token_length": 3},
    {"type": "ngram", "token_chars": ["letter", "digit"]},
    {"type": "edge_ngram", "token_chars": ["symbol", "punctuation", "whitespace"]},
    {"type": "char_group", "tokenize_on_chars": ["whitespace", "punctuation", "symbol"]},
    {"type": "char_group", "tokenize_on_chars": ["letter", "digit"]},
    {"type": "pattern", "pattern": r"\W+", "flags": "UNICODE_CHARACTER_CLASS"},
    {"type": "pattern", "pattern": r"[^\p{L}\d]+|\s"},
    {"type": "pattern", "pattern": r"(?<=\p{Ll})(?=\p{Lu})|(?<!\d)[.,]|\h"},
    {"type": "simple_pattern", "pattern": "[^a ]+"},
    {"type": "simple_pattern", "pattern": '1|1.|"a."|$'},
    {"type": "simple_pattern_split", "pattern": "a|a[^b]+"},
    {"type": "ngram", "token_chars": ["other_letter", "dash_punctuation", "currency_symbol"]},
]
FILTERS: list[str | Json] = [
    *listed("lowercase uppercase asciifolding cjk_width decimal_digit trim reverse apostrophe"),
    *listed("elision arabic_normalization german_normalization persian_normalization"),
    *listed("bengali_normalization indic_normalization scandinavian_folding porter_stem"),
    *listed("word_delimiter word_delimiter_graph ngram edge_ngram shingle unique fingerprint"),
    *({"type": "lowercase", "language": it} for it in ["greek", "irish", "turkish"]),
    *(f"{it}_normalization" for it in ["hindi", "scandinavian", "serbian", "sorani"]),
    *({"type": it, **JOINING} for it in ["word_delimiter", "word_delimiter_graph"]),
    *({"type": it, "catenate_all": True} for it in ["word_delimiter", "word_delimiter_graph"]),
    {"type": "truncate", "length": 2},
    {"type": "length", "min": 2, "max": 3},
    {"type": "pattern_replace", "pattern": r"\b.", "replacement": "_"},
    {"type": "pattern_replace", "pattern": r"(\p{L})\1+|(?<=a)(?!b)\W", "replacement": "$1"},
    {"type": "pattern_capture", "patterns": [r"(\p{L}+)", r"(\d)"]},
]
PIECES = [
    *listed(
        "a b Z é ß İ I ı Σ ς 1 ٣ ² Ⅷ 's ' ’ . , - _ / : @ # & \" € © ™ 東 京 あ カ ｶ ﾞ 한 ไ ั א ع क ि"
    ),
    *listed("🍕 👍 🏽 ❤ 👩 🇯 🇵 𠮷 𝐀 𝟏 𐐀 \u0301 \u0307 \u200d \u200c \ufe0f \u20e3 \u00ad"),
    *"   \u00a0\u3000",
]
MARKUP = [
    *listed("<b> </b> <p> </p> <br/> > & &amp; &eacute; &#x1F355; &#233; &nbsp; &AMP; &Lt;"),
    *listed("&#55356;&#57173; <!--a--> <script>a</style>b</script> <style>a</style> é 🍕"),
    *[" ", " < ", '<a href="x>y">'],
]
ADDRESSES = [
    *listed(
        "http:// https:// ftp:// www. example a b1 é .com .de .co.uk .xyz .txt . / ? = # @ - _"
    ),
    *[":80", " ", " ", ",", ")", "10.0.0.1", "%20", "+", "mailto:", "file://", "[::1]", "a@b.org"],
]

SERIALS = listed("a B ab 1 23 x9 . . , - _ / @ & ' 's ไ ั 東") + [" "]
WORDS = [f"{it} " for it in listed("the The of quick foxes Donaudampfschiff dampfer a|1 b|2.5")]
COMPOUND_PARTS = {"word_list": listed("Donau dampf damp schiff dampfschiff er x")}
WORD_FILTERS: list[Json] = [
    {"type": "common_grams", "common_words": ["the", "of"]},
    {"type": "common_grams", "common_words": "_english_", "ignore_case": True, "query_mode": True},
    {"type": "dictionary_decompounder", **COMPOUND_PARTS},
    {"type": "dictionary_decompounder", "only_longest_match": True, **COMPOUND_PARTS},
    {"type": "dictionary_decompounder", "max_subword_size": 5, **COMPOUND_PARTS},
    {"type": "multiplexer", "filters": ["lowercase", "lowercase, porter_stem"]},
    {"type": "multiplexer", "filters": ["uppercase", "kstem, ngram"], "preserve_original": False},
    {"type": "min_hash", "bucket_count": 4},
    {"type": "min_hash", "bucket_count": 2, "hash_count": 2, "hash_set_size": 2},
    {"type": "edge_ngram", "side": "back", "min_gram": 2, "max_gram": 3},
    {"type": "delimited_payload"},
]


@dataclass(frozen=True)
class Case:
    analyzer: Json
    texts: list[str]


def translations(django: Path, code: str) -> list[str]:
    """The distinct words of Django's messages in a language, with their case and punctuation."""
    messages = re.compile(r'^(?:msgstr(?:\[\d\])? )?"(.*)"$', re.MULTILINE)
    words: set[str] = set()
    with zipfile.ZipFile(django) as wheel:
        for name in wheel.namelist():
            if re.search(rf"/locale/{code}(_\w+)?/.*\.po$", name):
                words.update(" ".join(messages.findall(wheel.read(name).decode())).split())
    return sorted(words)


def inflections(words: list[str]) -> list[str]:
    """Made-up words: the start of one real word, and the endings of one or two others."""
    draw = random.Random(1)

    def ending() -> str:
        return draw.choice(words)[-draw.randint(1, 6) :]

    starts = [word[: draw.randint(1, 12)] for word in words]
    return [it + "".join(ending() for _ in range(draw.randint(1, 2))) for it in starts]


def language_cases(django: Path, lists: Path | None) -> Iterator[Case]:
    for language, details in LANGUAGES.items():
        code, *stemmers = details.split()
        words = translations(django, code)
        if lists and (path := lists / f"{code}.txt").exists():
            words = sorted({*words, *path.read_text().split()})
        words += inflections(words)
        yield Case({"type": language}, words)
        filters: list[Json] = [{"type": "stop", "stopwords": f"_{language}_"}]
        filters += [{"type": "stemmer", "language": it} for it in [language, *stemmers]]
        filters += [{"type": "snowball", "language": language.title()}]
        filters += [{"type": f"{language}_stem"}]
        yield Case({"type": "snowball", "language": language.title()}, words)
        for each in filters:
            yield Case({"tokenizer": "standard", "filter": ["lowercase", each]}, words)


def character_cases(mixed_only: bool) -> Iterator[Case]:
    """Each character between two letters, and random mixtures of scripts, marks and emoji."""
    uniform = [range(0x3410, 0x4DB0), range(0x4E10, 0x9FE0), range(0xAC10, 0xD7A0)]
    uniform += [range(0xD800, 0xF8F0), range(0x12010, 0x16100), range(0x17010, 0x1AFF0)]
    codes = [it for it in range(1, 0x20010) if not any(it in block for block in uniform)]
    codes += range(0x20010, 0xE0200, 0x101)
    singles = [] if mixed_only else [f"a{chr(it)}b {chr(it)} 1{chr(it)}2" for it in codes]
    draw = random.Random(1)

    def mixtures(pieces: list[str]) -> list[str]:
        return ["".join(draw.choices(pieces, k=draw.randint(1, 7))) for _ in range(4000)]

    texts = singles + mixtures(PIECES)
    for tokenizer in TOKENIZERS:
        yield Case({"tokenizer": tokenizer}, texts)
    for each in FILTERS:
        yield Case({"tokenizer": "whitespace", "filter": [each]}, texts)
    for unigrams in (False, True):
        bigrams = {"type": "cjk_bigram", "output_unigrams": unigrams}
        yield Case({"tokenizer": "standard", "filter": [bigrams]}, texts)
    for analyzer in listed("standard simple stop pattern fingerprint cjk snowball"):
        yield Case({"type": analyzer}, texts[len(singles) :])
    yield Case({"tokenizer": "whitespace", "char_filter": ["html_strip"]}, mixtures(MARKUP))
    yield Case({"tokenizer": "uax_url_email"}, mixtures(ADDRESSES))
    yield Case({"tokenizer": "classic", "filter": ["classic"]}, mixtures(SERIALS))
    for each in WORD_FILTERS:
        yield Case({"tokenizer": "whitespace", "filter": [each]}, mixtures(WORDS))


def define(server: Server, analyzer: Json) -> bool:
    """Makes an index with this analyzer, and says whether the server can run it."""
    analysis: Json = {"tokenizer": {}, "filter": {}}

    def named(section: str, stage: str | Json) -> str:
        if isinstance(stage, str):
            return stage
        name = f"stage{len(analysis[section])}"
        analysis[section][name] = stage
        return name

    if "tokenizer" in analyzer:
        filters = [named("filter", it) for it in analyzer.get("filter", [])]
        tokenizer = named("tokenizer", analyzer["tokenizer"])
        analyzer = {**analyzer, "tokenizer": tokenizer, "filter": filters}
    analysis["analyzer"] = {"default": analyzer}
    settings = {"number_of_replicas": 0, "analyze.max_token_count": 1_000_000, "analysis": analysis}
    server.send("DELETE", f"/{INDEX}")
    server.send("PUT", f"/{INDEX}", {"settings": settings})
    return server.send("POST", f"/{INDEX}/_analyze", {"text": "a"}).status == 200


def analyze(server: Server, texts: list[str]) -> list[list[Token]]:
    """The tokens of each text."""
    reply = server.call("POST", f"/{INDEX}/_analyze", {"text": texts})
    lengths = (len(text.encode("utf-16-le")) // 2 + 1 for text in texts)
    starts = [0, *itertools.accumulate(lengths)]
    found: list[list[Token]] = [[] for _ in texts]
    first = 0
    for it in reply["tokens"]:
        at = min(bisect.bisect(starts, it["start_offset"]), len(texts)) - 1
        first = first if found[at] else it["position"]
        # Half of a surrogate pair is indexed as the replacement character.
        term = re.sub("[\ud800-\udfff]", "\ufffd", it["token"])
        start, end = it["start_offset"] - starts[at], it["end_offset"] - starts[at]
        position, length = it["position"] - first, it.get("positionLength", 1)
        found[at].append((term, start, end, it["type"], position, length))
    return found


def compare(ours: Server, theirs: Server, case: Case, shown: int) -> int:
    """Prints and counts the texts whose tokens differ."""
    for name, server in [("sakuin", ours), ("OpenSearch", theirs)]:
        if not define(server, case.analyzer):
            print(f"{case.analyzer}: {name} refuses it", flush=True)
            return 0
    differing = []
    for at in range(0, len(case.texts), BATCH):
        texts = case.texts[at : at + BATCH]
        got, wanted = analyze(ours, texts), analyze(theirs, texts)
        differing += [it for it in zip(texts, got, wanted, strict=True) if it[1] != it[2]]
    print(f"{case.analyzer}: {len(differing)} of {len(case.texts)} differ", flush=True)
    for text, *both in random.Random(1).sample(differing, min(shown, len(differing))):
        terms = [[token[0] for token in tokens] for tokens in both]
        mine, right = both if terms[0] == terms[1] else terms
        print(f"    {text!r}: {mine}, not {right}")
    return len(differing)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sakuin", help="the URL of a running node")
    parser.add_argument("opensearch", help="the URL of OpenSearch")
    parser.add_argument("--django", type=Path, help="compare languages, on this wheel's words")
    parser.add_argument("--words", type=Path, help="a folder of more words, such as fr.txt")
    parser.add_argument("--mixed-only", action="store_true", help="skip the single characters")
    parser.add_argument("--only", default="", help="a pattern for the analyzers to compare")
    parser.add_argument("--show", type=int, default=5, help="differences to print for each")
    args = parser.parse_args()
    servers = [Server([args.sakuin]), Server([args.opensearch])]
    cases = (
        language_cases(args.django, args.words) if args.django else character_cases(args.mixed_only)
    )
    try:
        chosen = (case for case in cases if re.search(args.only, str(case.analyzer)))
        differing = sum(compare(servers[0], servers[1], case, args.show) for case in chosen)
    finally:
        for server in servers:
            server.send("DELETE", f"/{INDEX}")
    return 1 if differing else 0


if __name__ == "__main__":
    sys.exit(main())
