"""Computes the ratios between sakuin's figures and OpenSearch's, and prints the tables."""

from __future__ import annotations

import itertools
import statistics
from collections.abc import Iterable, Sequence

from driver import Json
from plot import draw_bars

COLUMNS = {
    "tasks": ["p50_ms", "p99_ms", "ops_per_s", "cpu_ms", "loaded_p99_ms"],
    "bulk": ["docs_per_s", "cpu_us_per_doc", "store_mib"],
    "footprint": ["rss_mib", "rss_anon_mib", "disk_mib"],
}


def geometric_means(rows: list[Json], columns: list[str]) -> dict[str, float]:
    return {
        key: statistics.geometric_mean(row["b/a"][key] for row in rows)
        for key in columns
        if rows and all(key in row["b/a"] for row in rows)
    }


def add_ratios(report: Json) -> None:
    """Deep paging has means of its own, as its ratios would dominate those of the other tasks."""
    report["geomean"], report["deep_geomean"] = {}, {}
    for section, columns in COLUMNS.items():
        rows = [row for row in report[section].values() if "b" in row]
        for row in rows:
            a, b = row["a"], row["b"]
            row["b/a"] = {k: b[k] / a[k] for k in columns if a.get(k) and b.get(k)}
        # One wrong answer voids the headline figures.
        if section != "footprint" and not report["failed"]:
            usual = [row for row in rows if not row.get("extra") and not row.get("deep")]
            report["geomean"] |= geometric_means(usual, columns)
            report["deep_geomean"] |= geometric_means(
                [it for it in rows if it.get("deep")], columns
            )


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    for cells in (header, ["---:"] * len(header), *rows):
        print("|", " | ".join(cells), "|", flush=True)
    print()


def show(report: Json) -> None:
    groups = ["a", "b", "b/a"] if "b" in report["servers"] else ["a"]
    for section, columns in COLUMNS.items():
        cells = list(itertools.product(columns, groups))
        table = [
            [section, *(key if group == "a" else "" for key, group in cells), ""],
            ["", *(group.upper() for _, group in cells), ""],
        ]
        for name, row in report[section].items():
            note = ""
            if "failure" in row:
                note = f"FAILED {row['failure']}"
            elif section == "tasks":
                note = f"n={row['a']['samples']} compared={row['compared']}"
                if row["top10_overlap"] is not None:
                    note += f" overlap={row['top10_overlap']:.2f}"
                if "baseline_ms" in row:
                    note += f" baseline_ms={number(row['baseline_ms'])}"
            values = (row.get(group, {}).get(key) for key, group in cells)
            table.append([name, *map(number, values), note])
        for label in ("geomean", "deep_geomean"):
            means = [report[label].get(k) if g == "b/a" else None for k, g in cells]
            if any(means):
                table.append([label, *(number(m) if m else "" for m in means), ""])
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        for name, *figures, note in table if report[section] else []:
            padded = map(str.rjust, figures, widths[1:])
            print("  ".join([name.ljust(widths[0]), *padded, note]).rstrip())
        print()
    loads = " ".join(f"{value:.1f}" for value in report["load_average"].values())
    for name, figures in report["nodes"].items():
        print(f"{name}: {figures}")
    print("A is sakuin and B is OpenSearch.")
    print(f"documents: {report['documents']}")
    print(f"{report['seconds']:.0f} s; load average through the run: {loads}")
    if report["failed"]:
        print("FAILED:", ", ".join(report["failed"]))
    elif len(groups) == 1:
        print("One server only: answers were not compared with a peer's.")


def plot_ratios(report: Json) -> str:
    rows = {name: row["b/a"] for name, row in report["tasks"].items() if not row["extra"]}
    measures = {"Median latency": "p50_ms", "CPU per request": "cpu_ms"}
    series = {title: [row[key] for row in rows.values()] for title, key in measures.items()}
    return draw_bars("Times better than OpenSearch", list(rows), series)
