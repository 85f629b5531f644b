"""Finds the commands and manifests in the manual, and runs them as a reader would.

A block that cannot be run has a comment on the line before it: `<!-- not run: REASON -->`.
"""

import contextlib
import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from kube import ROOT, Namespace, run

SHELLS = ("sh", "bash", "shell")
FENCED = r"^(?:<!-- not run: ([^\n]+) -->\n)? *```(\w*)\n(.*?)^ *```$"
# A command in a sentence or a table is whole if it names the example's index or cluster.
INLINE = r"`(kubectl [^`\n]*[ /](?:books|sakuin)(?: [^`\n]*)?)`"
READS = ("get", "describe", "wait", "logs", "events")


@dataclass(frozen=True)
class Block:
    """`place` is the page and line. `script` is for bash, and applies the block if it is a manifest."""

    place: str
    script: str
    excuse: str | None = None


def blocks(page: str) -> list[Block]:
    """Those of a page such as `docs/guides/security.md`, in order."""
    text, found = (ROOT / page).read_text(), []
    for match in re.finditer(f"{FENCED}|{INLINE}", text, re.MULTILINE | re.DOTALL):
        excuse, language, body, inline = match.groups()
        place = f"{page}:{len(text[: match.start() + 1].splitlines())}"
        if inline:
            # These are choices and not steps, so they must change nothing.
            is_read = inline.split()[1] in READS
            found.append(Block(place, inline if is_read else f"{inline} --dry-run=server"))
        elif language in SHELLS:
            found.append(Block(place, body, excuse))
        elif language == "console":
            found.append(Block(place, transcript(body), excuse))
        elif language == "yaml" and body.startswith("apiVersion:"):
            found.append(Block(place, f"kubectl apply -f - <<'END'\n{body}END\n", excuse))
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
    """A reader's directory, with the chart and the examples, and kubectl set to one namespace."""

    def __init__(self, kube: Namespace, folder: Path, words: dict[str, str] | None = None) -> None:
        """`words` are the pages' placeholders, and what stands for each."""
        self.folder, self.words = folder, words or {}
        for name in ("charts", "examples"):
            (folder / name).symlink_to(ROOT / name)
        config = json.loads(run("kubectl", "config", "view", "--flatten", "--minify", "-o=json"))
        config["contexts"][0]["context"]["namespace"] = kube.name
        (folder / "kubeconfig").write_text(json.dumps(config))
        # So that a 4xx or 5xx fails the block.
        (folder / ".curlrc").write_text("fail-with-body\nsilent\nshow-error\nnoproxy localhost\n")
        own = {"KUBECONFIG": str(folder / "kubeconfig"), "CURL_HOME": str(folder)}
        if program := os.environ.get("SAKUIN_BIN"):
            own["PATH"] = f"{Path(program).parent}:{os.environ['PATH']}"
        self.environment = {**os.environ, **own}

    def run(self, block: Block, after: str = "") -> str:
        """Gives what the block printed, and stops what it left in the background."""
        # `run` has built the image.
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
