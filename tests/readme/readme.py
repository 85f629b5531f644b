"""The README's commands and the manual's links. `run`, beside this file, says how to use it."""

import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = (ROOT / "README.md").read_text()
PROGRAM = os.environ.get("SAKUIN_BIN")
ENVIRONMENT = {**os.environ, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}


def commands() -> list[str]:
    blocks = re.findall(r"^```sh\n(.*?)^```", README, re.MULTILINE | re.DOTALL)
    lines = [line for block in blocks if "helm " not in block for line in block.splitlines()]
    if not PROGRAM:
        return lines
    program = shlex.quote(os.path.abspath(PROGRAM))
    return [it.replace("cargo run --release --", program) for it in lines if it != "cargo test"]


def anchors(page: Path) -> set[str]:
    text = page.read_text()
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    slugs = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
    return slugs | set(re.findall(r'<a id="(.*?)">', text))


class Readme(unittest.TestCase):
    def setUp(self) -> None:
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def shell(self, command: str) -> str:
        print(f"$ {command}", flush=True)
        return subprocess.check_output(
            ["bash", "-c", command], cwd=self.directory, env=ENVIRONMENT, text=True
        )

    def start(self, command: str) -> None:
        """Waits for a server to say how it is stopped, and stops it that way after the test."""
        print(f"$ {command}", flush=True)
        server = subprocess.Popen(
            ["bash", "-c", f"exec {command}"], cwd=self.directory, stdout=subprocess.PIPE, text=True
        )
        self.enterContext(server)
        self.addCleanup(server.send_signal, signal.SIGINT)
        assert server.stdout
        self.assertTrue(any("Ctrl-C" in line for line in server.stdout), "it did not start")

    def test_the_commands_find_documents_and_the_console_is_there(self) -> None:
        # Fails if the port is taken, so that the commands cannot reach some other server.
        socket.create_server(("127.0.0.1", 9200)).close()
        if PROGRAM:
            shutil.copytree(ROOT / "examples", self.directory / "examples")
        else:
            self.shell(f"git clone --quiet {shlex.quote(str(ROOT))} .")
        totals = []
        for command in commands():
            if " local " in command:
                self.start(command)
            elif command.startswith("curl "):
                totals.append(json.loads(self.shell(command))["hits"]["total"]["value"])
            else:
                self.shell(command)
        self.assertEqual(totals, [5, 4])

        [origin] = re.findall(r"<(http://127\.0\.0\.1:9200)/_ui>", README)
        files = re.findall(r'(?:src|href)="(/[^"]+)"', self.shell(f"curl -fsS {origin}/_ui"))
        self.assertIn("/_ui/main.js", files)
        for path in {*files, "/_ui/overview"}:
            self.assertTrue(self.shell(f"curl -fsS {origin}{path}"))

    def test_every_link_in_the_manual_leads_somewhere(self) -> None:
        broken = []
        pages = subprocess.check_output(["git", "ls-files", "*.md"], cwd=ROOT, text=True)
        for page in (ROOT / it for it in pages.splitlines()):
            for path, anchor in re.findall(
                r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", page.read_text()
            ):
                target = page.parent / path if path else page
                if not target.exists() or (anchor and anchor not in anchors(target)):
                    broken.append(f"{page.name}: {path}#{anchor}")
        self.assertEqual(broken, [])


if __name__ == "__main__":
    unittest.main()
