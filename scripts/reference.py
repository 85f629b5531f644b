"""Prints the reference of resource fields, chart values and flags. `reference` runs it."""

import json
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[1]
CHART = ROOT / "charts/sakuin"
INTRODUCTION = """# Configuration

<!-- scripts/reference generates this page from the source. -->
This page lists every [resource field](#resources), [chart value](#chart-values) and
[command-line flag](#commands). The [glossary](../glossary.md) defines their terms."""

Row = tuple[str, ...]


def code(text: str) -> str:
    return f"`{text}`" if text else ""


def prose(text: str) -> str:
    """Keeps stars and angle brackets outside code from being read as markup."""
    return re.sub(r"(`[^`]*`)|[*<]", lambda it: it[1] or "\\" + it[0], " ".join(text.split()))


def table(headings: Row, rows: Iterable[Row]) -> str:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in it) + " |" for it in rows]
    return "\n".join([f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines])


def kind_of(schema: Any) -> str:
    if "enum" in schema:
        return ", ".join(code(str(it)) for it in schema["enum"] if it is not None)
    if choices := re.fullmatch(r"\^\(([\w|]+)\)\$", schema.get("pattern", "")):
        return ", ".join(map(code, choices[1].split("|")))
    if schema.get("x-kubernetes-int-or-string"):
        return "integer or string"
    if schema.get("type") == "array":
        return f"list of {kind_of(schema['items'])}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of {kind_of(values)}"
    if "maximum" in schema:
        return f"{schema['type']}, {schema.get('minimum', 0):.0f} to {schema['maximum']:.0f}"
    return str(schema.get("type", "any"))


def fields(schema: Any, path: str) -> Iterator[Row]:
    if "items" in schema:
        yield from fields(schema["items"], f"{path}[]")
    if isinstance(values := schema.get("additionalProperties"), dict):
        yield from fields(values, f"{path}.*")
    for name, field in schema.get("properties", {}).items():
        default = field.get("default")
        shown = (
            "" if default in (None, "", []) or isinstance(default, dict) else json.dumps(default)
        )
        is_required = name in schema.get("required", []) and path.startswith("spec")
        meaning = prose(field.get("description", ""))
        yield (
            code(f"{path}.{name}"),
            kind_of(field),
            code(shown) or "required" * is_required,
            meaning,
        )
        # Every kind's conditions have Kubernetes' usual fields.
        if name != "conditions":
            yield from fields(field, f"{path}.{name}")


def resources() -> Iterator[str]:
    yield "## Resources"
    for file in sorted((ROOT / "crds").glob("*.yaml")):
        definition = yaml.safe_load(file.read_text())["spec"]
        schema = definition["versions"][0]["schema"]["openAPIV3Schema"]
        yield f"### {definition['names']['kind']}"
        yield prose(schema["description"])
        rows = [row for it in ("spec", "status") for row in fields(schema["properties"][it], it)]
        yield table(("Field", "Type", "Default", "Meaning"), rows)


def values() -> Iterator[Row]:
    """A value is explained by the comment above it. One with no default is itself a comment."""
    schemas = [json.loads((CHART / "values.schema.json").read_text())]
    path: list[str] = []
    comment: list[str] = []
    for line in (CHART / "values.yaml").read_text().splitlines():
        found = re.fullmatch(r"( *)(# )?(\w+):(?: (.*))?", line)
        depth = len(found[1]) // 2 if found else 0
        known = schemas[depth].get("properties", {}) if depth < len(schemas) else {}
        if not found or (found[2] and found[3] not in known):
            comment = [*comment, line.strip("# ")] if line.strip() else []
            continue
        path[depth:], schemas[depth + 1 :] = [found[3]], [known.get(found[3], {})]
        default = "" if found[2] else found[4] or ""
        if comment or found[4]:
            yield code(".".join(path)), code(default), prose(" ".join(comment))
        comment = []


def explanation(text: str) -> str:
    text = re.sub(r"\s+Possible values:", ".", text)
    text = re.sub(r"\n +- (\w+): +(.*)", r" `\1`: \2.", text)
    return prose(re.sub(r"(\[env: \w+)=", r"\1", text))


def command(program: str, *names: str) -> Iterator[str]:
    text = subprocess.check_output([program, *names, "--help"], env={}, text=True)
    about, usage, rest = re.split(
        r"^Usage: (.*)\n", text.split("\nExamples:")[0], flags=re.MULTILINE
    )
    yield f"### {' '.join([Path(program).name, *names])}"
    yield f"{prose(about)}: {code(usage)}"
    commands = re.findall(r"^  ([a-z][\w-]*)  ", rest, re.MULTILINE)
    entries = re.findall(r"^ {2,6}([-<\[].*?)(?:  +|$)(.*(?:\n(?: {8,}.*|$))*)", rest, re.MULTILINE)
    rows = [(code(flag), explanation(it)) for flag, it in entries]
    if rows := [row for row in rows if not re.search("--help|--version", row[0])]:
        yield table(("Argument", "Meaning"), rows)
    for name in commands:
        if name != "help":
            yield from command(program, *names, name)


def main(program: str) -> None:
    chart = ["## Chart values", table(("Value", "Default", "Meaning"), values())]
    commands = ["## Commands", *command(program), *command(f"{program}-operator")]
    print("\n\n".join([INTRODUCTION, *resources(), *chart, *commands]))


if __name__ == "__main__":
    main(sys.argv[1])
