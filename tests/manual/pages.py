"""Finds the commands and manifests in the manual, and runs them as a reader would.

A comment on the line before a block changes how it is tested:

- `<!-- not run: REASON -->` marks a block that cannot be run.
- `<!-- local mode -->` marks a block for `sakuin local` on a page that is about Kubernetes.

tests/e2e has a symbolic link to this file, and runs the blocks for Kubernetes.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHELLS = ("sh", "bash", "shell")
FENCED = r"^(?:<!-- (?:not run: ([^\n]+)|(local mode)) -->\n)? *```(\w*)\n(.*?)^ *```$"
# A command in a sentence or a table is whole if it names the example's index or cluster.
INLINE = r"`(kubectl [^`\n]*[ /](?:books|sakuin)(?: [^`\n]*)?)`"
APPLY = "kubectl apply -f -"
READS = ("get", "describe", "wait", "logs", "events")


@dataclass(frozen=True)
class Block:
    """`place` is the page and line. `script` is for bash, and applies the block if it is a manifest."""

    place: str
    script: str
    skip_reason: str | None = None
    is_marked_local: bool = False


def blocks(page: str) -> list[Block]:
    """The blocks of a page such as `docs/guides/security.md`, in order."""
    text, found = (ROOT / page).read_text(), []
    for match in re.finditer(f"{FENCED}|{INLINE}", text, re.MULTILINE | re.DOTALL):
        skip_reason, local, language, body, inline = match.groups()
        place = f"{page}:{len(text[: match.start() + 1].splitlines())}"
        if inline:
            # An inline command is an option and not a step, so it must change nothing.
            is_read = inline.split()[1] in READS
            found.append(Block(place, inline if is_read else f"{inline} --dry-run=server"))
        elif language in SHELLS:
            found.append(Block(place, body, skip_reason, bool(local)))
        elif language == "console":
            found.append(Block(place, transcript(body), skip_reason, bool(local)))
        elif language == "yaml" and body.startswith("apiVersion:"):
            found.append(Block(place, f"{APPLY} <<'END'\n{body}END\n", skip_reason))
    return found


def transcript(text: str) -> str:
    """A script that runs the lines which begin with `$`, and expects the others as their output."""
    lines = text.splitlines(keepends=True)
    commands = "".join(it[2:] for it in lines if it.startswith("$ "))
    shown = "".join(it for it in lines if not it.startswith("$ "))
    return f"diff <(printf %s {shlex.quote(shown)}) <(exec 2>&1\n{commands})\n"


def kubernetes_pages() -> list[str]:
    """The pages that tell their reader to run kubectl or helm, and two that build on those."""
    pages = [str(it.relative_to(ROOT)) for it in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]]
    # A manifest alone does not make one, since `sakuin local` takes those too.
    pattern = re.compile(r"^[^#\n]*\b(kubectl|helm) (?!apply -f - )", re.MULTILINE)
    found = {it for it in pages if any(pattern.search(block.script) for block in blocks(it))}
    return sorted(found | {"docs/guides/security.md", "docs/guides/monitoring.md"})


class Shell:
    """A reader's directory, with the chart and the examples, and $SAKUIN_BIN as `sakuin`."""

    def __init__(self, folder: Path, words: dict[str, str] | None = None) -> None:
        """`words` are the pages' placeholders, and what stands for each."""
        self.folder, self.words = folder, words or {}
        for name in ("charts", "examples"):
            (folder / name).symlink_to(ROOT / name)
        # So that a 4xx or 5xx fails the block.
        (folder / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy localhost\n")
        self.environment = {**os.environ, "CURL_HOME": str(folder)}
        if program := os.environ.get("SAKUIN_BIN"):
            (folder / "bin").mkdir()
            (folder / "bin/sakuin").symlink_to(Path(program).resolve())
            self.environment["PATH"] = f"{folder}/bin:{os.environ['PATH']}"

    def run(self, block: Block, after: str = "") -> str:
        """Gives what the block printed, and stops what it left in the background."""
        # tests/e2e/run has built the image.
        script = re.sub(r"(?m)^docker build .*\n", "", block.script)
        for word, meaning in self.words.items():
            script = script.replace(word, meaning)
        with tempfile.TemporaryFile("w+") as output:
            shell = subprocess.Popen(
                ["bash", "-euo", "pipefail", "-c", f"{after}\n{script}"],
                cwd=self.folder,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
            with contextlib.suppress(subprocess.TimeoutExpired):
                shell.wait(timeout=330)
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
            status = shell.wait()
            output.seek(0)
            printed = output.read()
        assert status == 0, f"{block.place} ended with {status}:\n{script}\n{printed[-4000:]}"
        return printed
