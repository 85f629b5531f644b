"""Generates trees of aggregations. Each one's name starts with its kind."""

import re
from array import array
from collections.abc import Callable

from corpus import NESTED, NUMBERS
from draw import ZONES, Draw
from queries import EXACT, query
from server import Json
from sorts import sort

import scripts

SINGLE_VALUES = ("min", "max", "sum", "avg")
# Approximate percentiles are checked against the reference's neighbouring ones.
PERCENTS = list(range(0, 101, 10))
HISTOGRAMS = ("histogram", "date_histogram")
# The `short` field has four values, and the reference's percentiles fall far between them.
SPREAD = [kind for kind in NUMBERS if kind != "short"]
SIBLING_PIPELINES = ("min", "max", "sum", "avg", "stats", "extended_stats", "percentiles")
# More than any shard has documents or terms.
EVERY = 60_000
WHOLE_SAMPLE = {"shard_size": EVERY}


def aggregations(draw: Draw, depth: int = 2, *, is_top: bool = True) -> Json:
    level: Json = {}
    for number in range(draw.between(1, 2)):
        has_buckets = depth and draw.chance(0.75 if is_top else 0.4)
        level |= _bucket(draw, depth, number, is_top) if has_buckets else _metric(draw, number)
    # Under an empty bucket, OpenSearch's `geo_bounds` fails.
    if is_top and draw.chance(0.05):
        level["box"] = {"geo_bounds": {"field": "place"} | draw.options(wrap_longitude=[False])}
    return level


def _metric(draw: Draw, number: int) -> Json:
    kind = draw.one(*METRICS)
    body = METRICS[kind](draw)
    if kind in (*SINGLE_VALUES, "stats") and draw.chance(0.15):
        body = scripts.number_values(draw)
    level = {f"{kind}_{number}": {kind: body} | draw.options(0.05, meta=[{"n": number}])}
    if kind.startswith("percentile"):
        level[f"size_{number}"] = {"value_count": {"field": body["field"]}}
    return level


def _bucket(draw: Draw, depth: int, number: int, is_top: bool) -> Json:
    kinds = [*BUCKETS, "terms", "terms", "date_histogram"]
    kinds += ["global", "composite", "composite", *TOP_BUCKETS] if is_top else []
    kind = draw.one(*kinds, "reverse_nested" if draw.is_nested else "nested")
    name, body = f"{kind}_{number}", (BUCKETS | SPECIAL_BUCKETS | TOP_BUCKETS)[kind](draw)
    inner = draw.inside_nested(is_nested=kind == "nested") if "nested" in kind else draw
    # Under other buckets, OpenSearch gives a matrix the sub-aggregations of the wrong one.
    is_leaf = kind == "significant_text" or (kind == "adjacency_matrix" and not is_top)
    has_children = draw.chance(0.6) and not is_leaf
    children = aggregations(inner, depth - 1, is_top=False) if has_children else {}
    if "sampler" in kind and (body != WHOLE_SAMPLE or not children):
        # Which of the documents that tie are sampled depends on their order on disk.
        children = {"sampled": {"value_count": {"field": "id"}}}
    level = {name: {kind: body, "aggs": children}}
    if kind in ("terms", "multi_terms", "range", "filters", *HISTOGRAMS) and draw.chance(0.5):
        # Whole numbers add up exactly, so buckets that tie do so on both servers.
        field = draw.field("long", "integer")
        children["value"] = {draw.one(*SINGLE_VALUES): {"field": field}}
        level |= _pipelines(draw, name, kind, body, children)
    return level


def _pipelines(draw: Draw, name: str, kind: str, body: Json, children: Json) -> Json:
    """Adds what uses the child `value` to `body` and `children`, and returns any sibling."""
    path = draw.one("value", "value", "_count")
    direction, gaps = draw.one("asc", "desc"), draw.options(gap_policy=["insert_zeros"])
    if kind in HISTOGRAMS and not body.get("min_doc_count") and "order" not in body:
        derivative: Json = {"derivative": {"buckets_path": path} | gaps}
        children |= draw.options(
            0.6, slope=[derivative], total=[{"cumulative_sum": {"buckets_path": path}}]
        )
    elif "terms" in kind and draw.chance(0.5):
        body["order"] = [{"value": direction}, {"_key": "asc"}]
    if "terms" in kind and draw.chance(0.3):
        order = [{path: direction}, {"_key": "asc"}] if kind == "terms" else []
        window = draw.options(0.7, size=[2, 5], **{"from": [1]}) or {"size": 3}
        children["page"] = {"bucket_sort": {"sort": order} | window}
    if draw.chance(0.3):
        children["scripted"] = scripts.pipeline(draw, "value", is_histogram="total" in children)
    sibling = draw.one(*SIBLING_PIPELINES) + "_bucket"
    pipeline = {sibling: {"buckets_path": f"{name}>{path}"} | gaps}
    return {f"across_{name}": pipeline} if draw.chance(0.6) else {}


def _source(draw: Draw, *types: str) -> Json:
    field = draw.field(*types)
    return {"field": field} | draw.options(0.15, missing=[draw.other_value(field)])


def _numbers(draw: Draw) -> Json:
    return {"field": "unmapped"} if draw.chance(0.03) else _source(draw, *NUMBERS)


def _percentiles(draw: Draw) -> Json:
    if draw.chance(0.3):
        hdr = {"number_of_significant_value_digits": draw.between(1, 3)}
        return {"field": draw.field("long"), "percents": PERCENTS, "hdr": hdr}
    return {"field": draw.field(*SPREAD), "percents": PERCENTS} | draw.options(keyed=[False])


def _percentile_ranks(draw: Draw) -> Json:
    field = draw.field(*SPREAD)
    return {"field": field, "values": sorted(set(draw.ordered(field, 8)))}


def _top_hits(draw: Draw) -> Json:
    source = draw.one(False, [draw.field("keyword")])
    body = {"size": draw.between(1, 3), "sort": sort(draw), "_source": source}
    return body | draw.options(0.15, docvalue_fields=[[draw.field(*NUMBERS)]], **{"from": [1]})


def _selection(draw: Draw) -> Json:
    orders = [{"_count": "asc"}, {"_key": "asc"}, {"_key": "desc"}]
    return {"size": draw.one(1, 3, 10, 25)} | draw.options(
        shard_size=[30, 1000], order=orders, min_doc_count=[2], show_term_doc_count_error=[True]
    )


def _terms(draw: Draw) -> Json:
    if not draw.is_nested and draw.chance(0.1):
        return scripts.text_values(draw) | _selection(draw)
    body = _source(draw, "keyword", draw.one(*EXACT)) | _selection(draw)
    field = body["field"]
    body |= draw.options(0.2, execution_hint=["map"]) if draw.type_of(field) == "keyword" else {}
    if draw.is_expunged and not draw.is_nested and draw.chance(0.1):
        body["min_doc_count"] = 0
    if draw.type_of(field) == "keyword" and draw.chance(0.15):
        body[draw.one("include", "exclude")] = re.sub(r"\W", ".", draw.value(field)[:1]) + ".*"
    elif draw.type_of(field) in ("keyword", "long", "integer") and draw.chance(0.15):
        chosen, partition = draw.ordered(field, 5), {"partition": 1, "num_partitions": 3}
        body |= draw.one({"include": chosen}, {"exclude": chosen}, {"include": partition})
    return body


def _rare_terms(draw: Draw) -> Json:
    # OpenSearch counts a number that one document repeats as several documents.
    numbers = [each for each in draw.fields("integer") if draw.corpus.is_single_valued(each)]
    field = draw.one(*draw.fields("keyword"), *numbers)
    body = {"field": field} | draw.options(0.15, missing=[draw.other_value(field)])
    return body | draw.options(0.5, max_doc_count=[2, 10])


def _significant(draw: Draw, field: str) -> Json:
    """Asks for every significant term, since those that tie come in any order."""
    # Without a filter, OpenSearch's background has deleted documents and nested objects too.
    body = {"field": field, "size": EVERY, "background_filter": {"exists": {"field": "id"}}}
    options = draw.options(0.5, include_negatives=[True], background_is_superset=[False])
    if "background_is_superset" in options:
        body["background_filter"] = {"term": {"flag": False}}
    superset = {key: value for key, value in options.items() if key != "include_negatives"}
    heuristics: Json = {"mutual_information": options, "chi_square": options, "gnd": superset}
    name = draw.one(*heuristics, "jlh", "percentage")
    body[name] = heuristics.get(name, {})
    return body | draw.options(min_doc_count=[2, 10], shard_min_doc_count=[2])


def _diversified_sampler(draw: Draw) -> Json:
    # OpenSearch groups the documents that have no value with those of some other value.
    fields = draw.fields("keyword", "integer")
    field = draw.one(*(each for each in fields if draw.corpus.is_single_valued(each)))
    body = {"field": field, "missing": draw.other_value(field), "execution_hint": "map"}
    return body | draw.options(0.5, shard_size=[5, 300], max_docs_per_value=[2, 20])


def _grid(draw: Draw, precisions: list[object]) -> Json:
    options = draw.options(0.5, size=[1, 20], shard_size=[25])
    return {"field": "place", "precision": draw.one(*precisions), "size": 50} | options


def _adjacency_matrix(draw: Draw) -> Json:
    filters = {f"filter{9 - at}": query(draw, 0) for at in range(draw.between(1, 4))}
    return {"filters": filters} | draw.options(separator=["+"])


def _multi_terms(draw: Draw) -> Json:
    terms = [_source(draw, "keyword", "integer", "boolean") for _ in range(2)]
    return {"terms": terms} | _selection(draw)


def _interval(draw: Draw, field: str) -> float:
    """Wide enough for the largest values not to make thousands of buckets."""
    return float(f"{draw.corpus.max_magnitude(field) / draw.between(2, 20) + 0.5:.2g}")


def _histogram(draw: Draw) -> Json:
    body = _source(draw, *NUMBERS)
    interval = _interval(draw, body["field"])
    bounds = {"min": -2 * interval, "max": 4 * interval}
    body |= draw.options(0.3, **{draw.one("extended_bounds", "hard_bounds"): [bounds]})
    return body | {"interval": interval} | _histogram_options(draw, [interval / 4])


def _histogram_options(draw: Draw, offsets: list[object]) -> Json:
    orders = [{"_count": "desc"}, {"_key": "desc"}]
    return draw.options(0.2, offset=offsets, min_doc_count=[1, 3], order=orders, keyed=[True])


def _dates(draw: Draw) -> Json:
    interval = draw.one(
        {"calendar_interval": draw.one("week", "1M", "month", "quarter", "1y")},
        {"fixed_interval": draw.one("10d", "500h", "45d")},
    )
    formats = ["yyyy-MM-dd", "epoch_millis", "yyyy/MM/dd HH:mm XXX"]
    return (
        {"field": draw.field("date")}
        | interval
        | draw.options(0.4, time_zone=ZONES, format=formats)
    )


def _date_histogram(draw: Draw) -> Json:
    if draw.chance(0.2):
        # Short periods, in the week of a change of the clocks.
        start = draw.one("2023-10-01", "2023-10-29", "2024-03-10", "2024-03-31", "2024-04-07")
        interval = draw.one(
            {"calendar_interval": draw.one("hour", "day")}, {"fixed_interval": "5h"}
        )
        bounds = {"min": f"{start}||-1d", "max": f"{start}||+2d"}
        return {"field": "seen", "time_zone": draw.one(*ZONES), "hard_bounds": bounds} | interval
    body = _dates(draw) | _histogram_options(draw, ["+6h", "-1d"])
    if "format" not in body:
        bounds = {"min": "2023-06-15", "max": "2025-03-01"}
        body |= draw.options(0.2, extended_bounds=[bounds], missing=["2024-02-29"])
    return body


def _ranges(draw: Draw, *types: str) -> Json:
    field = draw.field(*types)
    low, middle, high = draw.ordered(field, 3)
    if draw.type_of(field) == "float":
        # Elasticsearch rounds the ends as it did the values, and OpenSearch does not.
        low, middle, high = array("f", [low, middle, high])
    ranges = [{"to": low}, {"from": low, "to": high}, {"from": middle, "key": "upper"}]
    return {"field": field, "ranges": ranges} | draw.options(keyed=[True])


def _date_range(draw: Draw) -> Json:
    body = _ranges(draw, "date") | draw.options(time_zone=ZONES)
    body["ranges"].append({"from": "2024-03-17||/M", "to": "2024-03-17||+2M/d"})
    return body


def _ip_range(draw: Draw) -> Json:
    if not draw.fields("ip"):
        return {"field": "unmapped", "ranges": [{"mask": "10.0.0.0/8"}]}
    body = _ranges(draw, "ip")
    body["ranges"].append({"mask": "198.18.0.0/16"})
    return body


def _filters(draw: Draw) -> Json:
    filters = [query(draw, 0) for _ in range(draw.between(1, 3))]
    named = {f"filter{9 - at}": each for at, each in enumerate(filters)}
    return {"filters": draw.one(filters, named)} | draw.options(other_bucket_key=["rest"])


def _composite(draw: Draw) -> Json:
    sources, after = [], {}
    for name in "abc"[: draw.between(1, 3)]:
        kind = draw.one("terms", "terms", "terms", "geotile_grid", *HISTOGRAMS)
        # OpenSearch counts a document once for each of its numbers that falls in a bucket.
        numbers = [each for each in draw.fields(*NUMBERS) if draw.corpus.is_single_valued(each)]
        field = draw.one(*numbers, *(draw.fields("keyword") if kind == "terms" else ()))
        body: Json = _dates(draw) if kind == "date_histogram" else {"field": field}
        if kind == "geotile_grid":
            body, after[name] = {"field": "place", "precision": 6}, "6/33/21"
        if kind == "histogram":
            body["interval"] = _interval(draw, field)
        if kind == "terms":
            after[name] = draw.other_value(field)
        sources.append({name: {kind: body | draw.options(order=["desc"], missing_bucket=[True])}})
    is_paged = len(after) == len(sources) and draw.chance(0.6)
    return {"sources": sources, "size": draw.one(2, 10, 50)} | (
        {"after": after} if is_paged else {}
    )


METRICS: dict[str, Callable[[Draw], Json]] = {
    **dict.fromkeys((*SINGLE_VALUES, "stats"), _numbers),
    "min": lambda draw: _source(draw, "date", *NUMBERS),
    "extended_stats": lambda draw: _numbers(draw) | draw.options(sigma=[1, 3.5]),
    "value_count": lambda draw: _source(draw, *EXACT),
    "cardinality": lambda draw: _source(draw, *EXACT) | {"precision_threshold": 40000},
    "weighted_avg": lambda draw: {"value": _numbers(draw), "weight": {"field": "price"}},
    "percentiles": _percentiles,
    "percentile_ranks": _percentile_ranks,
    "top_hits": _top_hits,
    "geo_centroid": lambda draw: {"field": "place"} | draw.options(0.1, missing=["10,20"]),
}
BUCKETS: dict[str, Callable[[Draw], Json]] = {
    "terms": _terms,
    "multi_terms": _multi_terms,
    "histogram": _histogram,
    "date_histogram": _date_histogram,
    "range": lambda draw: _ranges(draw, *NUMBERS),
    "date_range": _date_range,
    "ip_range": _ip_range,
    "geo_distance": lambda draw: {
        "field": "place",
        "origin": draw.point(),
        "unit": "km",
        "ranges": [{"to": 500}, {"from": 300, "to": 1200}, {"from": 1200}],
    },
    "filter": lambda draw: query(draw, 1),
    "filters": _filters,
    "missing": lambda draw: {"field": draw.field(*EXACT)},
    "adjacency_matrix": _adjacency_matrix,
    "geohash_grid": lambda draw: _grid(draw, [1, 2, 3, 12, "500km"]),
    "geotile_grid": lambda draw: _grid(draw, [0, 4, 7, 20]),
}
# These can have thousands of buckets, or need scores, so they are not put under others.
TOP_BUCKETS: dict[str, Callable[[Draw], Json]] = {
    "rare_terms": _rare_terms,
    "significant_terms": lambda draw: _significant(draw, draw.field("keyword", "integer")),
    "significant_text": lambda draw: _significant(draw, draw.field("text")),
    "sampler": lambda draw: draw.one({}, {"shard_size": 7}, WHOLE_SAMPLE),
    "diversified_sampler": _diversified_sampler,
}
SPECIAL_BUCKETS: dict[str, Callable[[Draw], Json]] = {
    "global": lambda _: {},
    "composite": _composite,
    "nested": lambda _: {"path": NESTED},
    "reverse_nested": lambda _: {},
}
