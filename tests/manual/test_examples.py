"""Runs the manual's examples for `sakuin local`. `run`, beside this file, says how to use it."""

import contextlib
import re
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pages import APPLY, ROOT, Block, Shell, blocks, kubernetes_pages

TUTORIAL = "docs/tutorial.md"
# The cluster of a page that does not start one itself.
EXAMPLE_CLUSTER = "sakuin local --example"
START = re.compile(r"^sakuin local\b", re.MULTILINE)
PORT = re.compile(r"(?<=://127\.0\.0\.1:)\d+")
MIGRATION_SOURCE = "old:9200"
PAGES_AT_ONCE = 3


def pages_in(folder: str) -> list[str]:
    return sorted(str(it.relative_to(ROOT)) for it in (ROOT / "docs" / folder).glob("*.md"))


def local_blocks(page: str) -> list[Block]:
    """Leaves out manifests, which the black-box test of `sakuin check` covers."""
    found = [it for it in blocks(page) if not it.skip_reason and not it.script.startswith(APPLY)]
    return [it for it in found if it.is_marked_local] if page in kubernetes_pages() else found


@contextlib.contextmanager
def cluster(script: str) -> Iterator[tuple[Shell, str]]:
    """Runs a script that ends in `sakuin local`, on free ports and in a new directory.

    Yields a shell whose commands reach that cluster in place of port 9200, and what it printed.
    """
    with tempfile.TemporaryDirectory() as folder:
        shell = Shell(Path(folder))
        shell.environment.update(RUST_LOG="error", NO_PROXY="127.0.0.1", no_proxy="127.0.0.1")
        command = ["bash", "-ec", START.sub("exec sakuin local --port 0", script)]
        with subprocess.Popen(
            command, cwd=folder, env=shell.environment, stdout=subprocess.PIPE, text=True
        ) as server:
            try:
                assert server.stdout
                banner = ""
                while "Ctrl-C" not in banner:
                    line = server.stdout.readline()
                    assert line, f"it did not start:\n{script}"
                    banner += line
                port = PORT.findall(banner)[0]
                shell.words = {":9200": f":{port}"}
                shell.environment["SAKUIN_URL"] = f"http://127.0.0.1:{port}"
                yield shell, banner
            finally:
                server.terminate()


def follow(page: str) -> None:
    """Runs a page's blocks in order, on a cluster of its own."""
    found = local_blocks(page)
    start = found.pop(0).script if START.search(found[0].script) else EXAMPLE_CLUSTER
    with contextlib.ExitStack() as clusters:
        shell, _ = clusters.enter_context(cluster(start))
        if any(MIGRATION_SOURCE in it.script for it in found):
            _, banner = clusters.enter_context(cluster(EXAMPLE_CLUSTER))
            shell.words = {MIGRATION_SOURCE: f"127.0.0.1:{PORT.findall(banner)[0]}", **shell.words}
        for block in found:
            shell.run(block)


class Examples(unittest.TestCase):
    def test_every_block_for_local_mode_runs_and_prints_what_the_page_shows(self) -> None:
        pages = filter(local_blocks, [TUTORIAL, *pages_in("guides"), *pages_in("reference")])
        with ThreadPoolExecutor(PAGES_AT_ONCE) as pool:
            runs = {page: pool.submit(follow, page) for page in pages}
        for page, run in runs.items():
            with self.subTest(page):
                run.result()

    def test_the_tutorial_shows_what_a_cluster_prints_when_it_starts(self) -> None:
        with cluster(local_blocks(TUTORIAL)[0].script) as (_, banner):
            self.assertIn(PORT.sub("PORT", banner), PORT.sub("PORT", (ROOT / TUTORIAL).read_text()))

    def test_each_guide_opens_with_one_paragraph_and_an_example_that_is_run(self) -> None:
        for page in pages_in("guides"):
            with self.subTest(page):
                opening = r"# [^\n]+\n\n(?:[^\n]+\n)+\n(?=<!--|```)"
                match = re.match(opening, (ROOT / page).read_text())
                assert match, "the title and one paragraph must be followed by a block"
                first = blocks(page)[0]
                self.assertEqual(first.place, f"{page}:{len(match[0].splitlines()) + 1}")
                self.assertIsNone(first.skip_reason)


if __name__ == "__main__":
    unittest.main()
