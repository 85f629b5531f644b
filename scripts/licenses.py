"""Prints the licence and notice files of every crate that is linked into the two programs."""

import json
import re
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
LEGAL_FILE = re.compile(
    r"(licen[cs]e|unlicense|copying|copyright|notice)(?!.*\.rs$)", re.IGNORECASE
)


def output(*command: str) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


def linked_crates() -> list[Any]:
    tree = output("cargo", "tree", "--locked", "--edges=normal,no-proc-macro", "--prefix=none")
    linked = {tuple(line.split()[:2]) for line in tree.splitlines()}
    platform = "--filter-platform=" + output("rustc", "--print", "host-tuple").strip()
    metadata = json.loads(output("cargo", "metadata", "--locked", "--format-version=1", platform))
    foreign = (crate for crate in metadata["packages"] if crate["source"])
    return [crate for crate in foreign if (crate["name"], "v" + crate["version"]) in linked]


def legal_texts(crate: Any) -> set[str]:
    """Those in its subdirectories too, which is where the C that a crate bundles has its own."""
    files = Path(crate["manifest_path"]).parent.rglob("*")
    legal = (file for file in files if LEGAL_FILE.match(file.name) and file.is_file())
    return {file.read_text("utf-8", errors="replace").strip() for file in legal}


def main() -> None:
    print("sakuin is built with these crates. The texts of their licences follow the list.\n")
    crates_by_text = defaultdict(list)
    for crate in linked_crates():
        name = f"{crate['name']} {crate['version']}"
        print(f"{name}: {crate['license']}, {crate['repository'] or 'no repository named'}")
        authors = ", ".join(crate["authors"]) or f"the authors of {crate['name']}"
        stand_in = f"By {authors}, under {crate['license']}. The crate ships no licence file."
        for text in sorted(legal_texts(crate)) or [stand_in]:
            crates_by_text[text].append(name)
    for text, names in crates_by_text.items():
        print(f"\n{'=' * 80}\n{', '.join(names)}\n{'=' * 80}\n\n{text}")


if __name__ == "__main__":
    main()
