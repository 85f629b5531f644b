"""Upgrades from release 0.1, and then to a next release and back: `tests/e2e/run --lab upgrades`."""

import contextlib
import dataclasses
import json
import os
import re
import subprocess
import tempfile
import threading
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from kube import LAB, ROOT, Namespace, lab, run, wait_for
from manual import KubeShell
from pages import Block, blocks
from search import Client, Cluster, KeepAlive, Traffic, Writer, corpus
from stored import expect_everything, observe, store_everything

RELEASES = ROOT / "target/releases"
CLUSTER = "searchcluster/sakuin"
READER = "password: a-long-random-text\nroles: [{indices: [code], rights: [read]}]"


def load_image(release: str) -> None:
    """Gives it the name of the usual image, and the tag `release`."""
    assert LAB
    with tempfile.TemporaryDirectory() as folder:
        programs = [f"{RELEASES}/{release}/debug/{it}" for it in ("sakuin", "sakuin-operator")]
        run("install", "--strip", *programs, folder)
        name = f"{os.environ['E2E_IMAGE'].rsplit(':', 1)[0]}:{release}"
        lab(
            "load", run(LAB, "image", name, f"{folder}/sakuin", f"{folder}/sakuin-operator").strip()
        )


@contextlib.contextmanager
def local(program: str, folder: str) -> Iterator[Client]:
    options = ["--port=0", f"--data={folder}/data", f"--repository-path={folder}"]
    quiet = {**os.environ, "RUST_LOG": "error"}
    command = [program, "local", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=quiet) as process:
        assert process.stdout
        try:
            urls = (re.search(r"http://[\d.:]+", line) for line in process.stdout)
            yield Client(next(url[0] for url in urls if url))
        finally:
            process.terminate()


@unittest.skipUnless(LAB, "needs --lab")
class Local(unittest.TestCase):
    def test_a_directory_of_release_0_1_opens_in_this_release_and_the_next(self) -> None:
        folder = self.enterContext(tempfile.TemporaryDirectory())
        with local(f"{RELEASES}/0.1/debug/sakuin", folder) as client:
            store_everything(client)
            before = observe(client)
        for program in (os.environ["SAKUIN_BIN"], f"{RELEASES}/next/debug/sakuin"):
            with local(program, folder) as client:
                expect_everything(client, before, "restored")


@unittest.skipUnless(LAB, "needs --lab")
class Upgrades(unittest.TestCase):
    def setUp(self) -> None:
        self.kube = Namespace("upgrades")
        self.cluster = Cluster(self.kube)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.shell = KubeShell(self.kube, self.folder)
        for release in ("0.1", "next"):
            load_image(release)

    def test_from_release_0_1_to_this_one_and_to_the_next(self) -> None:
        upgrade, try_out, go_back, keep = blocks("docs/guides/upgrades.md")
        this = os.environ["E2E_IMAGE"].rsplit(":", 1)[1]
        try:
            self.install_release_0_1()
            before = observe(self.cluster.service())
            with Writer(self.cluster.service(), "written") as writer:
                self.follow(upgrade, this, version=2)
                writer.wait_for_more()
            self.assertEqual(writer.lost(self.cluster.service()), [])
            self.assertIn("RestartingTogether", self.kube.kubectl("events", f"--for={CLUSTER}"))
            self.expect_all_data(before)

            with Traffic(self.cluster, "code", "sole"), self.keep_alive_clients():
                self.follow(try_out, "next", version=2)
                self.assertEqual(self.next_release_in_use(), (False, False))
                self.follow(go_back, this, version=2)
                self.follow(try_out, "next", version=2)
                pods = self.uids()
                self.follow(keep, "next", version=3)
                self.assertEqual(self.uids(), pods)
                wait_for("the new formats", lambda: all(self.next_release_in_use()))

                self.kube.patch(CLUSTER, image=os.environ["E2E_IMAGE"])
                wait_for("the refusal", lambda: "ReleaseTooOld" in json.dumps(self.status()))
                self.assertEqual(len(self.uids() & pods), 2)
                self.kube.patch(CLUSTER, image=os.environ["E2E_IMAGE"].replace(this, "next"))
                self.cluster.wait_for_pods(3)
            expect_everything(self.cluster.service(), before, "restored")
            self.assertEqual(writer.lost(self.cluster.service()), [])
        except AssertionError:
            print(self.kube.describe())
            raise

    def install_release_0_1(self) -> None:
        self.provide_shared_claim("vault")
        self.kube.put_secret("sakuin-users", {"reader": READER})
        repository = os.environ["E2E_IMAGE"].rsplit(":", 1)[0]
        values = f"image.repository={repository},image.tag=0.1,cluster.pods.min=3"
        chart = f"{RELEASES}/0.1/source/charts/sakuin"
        self.kube.helm(
            "install", "sakuin", chart, f"--set={values},cluster.backups.claimName=vault"
        )
        self.cluster.wait_for_pods(3)
        self.cluster.create("code", shards=3, replicas=1)
        self.cluster.create("sole", shards=3, replicas=0)
        self.cluster.create("written", shards=3, replicas=1)
        self.cluster.create("retained", shards=2, replicas=1)
        self.kube.remove("searchindex/retained")
        self.kube.kubectl("apply", f"--filename={RELEASES}/0.1/source/examples/logs.yaml")
        self.kube.apply("SearchAlias", "sources", members=[{"index": "code"}])
        store_everything(self.cluster.service())
        self.kube.apply(
            "SearchSnapshotSchedule", "yearly", repository="vault", schedule="0 0 1 6 *"
        )

    def provide_shared_claim(self, name: str) -> None:
        """Every node of the lab has the machine's directories."""
        path = self.folder / name
        path.mkdir()
        path.chmod(0o777)
        spec = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
        specs: dict[str, dict[str, Any]] = {
            "PersistentVolume": {"capacity": {"storage": "1Gi"}, "hostPath": {"path": str(path)}},
            "PersistentVolumeClaim": {"resources": {"requests": {"storage": "1Gi"}}},
        }
        for kind, own in specs.items():
            manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}
            text = json.dumps({**manifest, "spec": {**spec, **own}})
            self.kube.kubectl("create", "--filename=-", stdin=text)

    def follow(self, block: Block, tag: str, version: int) -> None:
        """Runs the manual's commands, after which every pod must have the image `tag`."""
        self.shell.words = {"TAG": tag}
        self.shell.run(block)
        images = {pod["spec"]["containers"][0]["image"] for pod in self.cluster.pods().values()}
        self.assertEqual({image.rsplit(":", 1)[1] for image in images}, {tag})
        self.assertEqual(self.status()["clusterVersion"], version)

    def expect_all_data(self, before: dict[str, Any]) -> None:
        service = self.cluster.service()
        expect_everything(service, before, "restored")
        self.kube.apply("SearchIndex", "retained", shards=2, replicas=1)
        for index in ("sources", "sole", "retained"):
            self.cluster.expect_everywhere(index, corpus())
        service.ok("POST", "/logs-new/_doc", {"@timestamp": "2026-01-01"})
        service.ok("GET", "/_data_stream/logs-new")
        self.kube.wait("searchsnapshotschedule/yearly", "Ready")
        service.access = dataclasses.replace(service.access, user="reader:a-long-random-text")
        statuses = [service.send("GET", f"/{index}/_count")[0] for index in ("code", "sole")]
        self.assertEqual(statuses, [200, 403])

    @contextlib.contextmanager
    def keep_alive_clients(self) -> Iterator[None]:
        service, stop = self.cluster.service(), threading.Event()
        clients = [KeepAlive(service, "/even/_search?size=1", pause) for pause in (0.2, 0.2, 3, 3)]
        with ThreadPoolExecutor(len(clients)) as pool:
            running = [pool.submit(client.run, stop) for client in clients]
            try:
                yield
            finally:
                stop.set()
        self.assertEqual([it.exception() for it in running], [None] * len(running))

    def next_release_in_use(self) -> tuple[bool, bool]:
        """Whether any pod has received the new field, and whether any has the new section."""
        logs = self.kube.kubectl("logs", self.cluster.selector, "--tail=-1")
        volumes = Path(os.environ["KUBE_LAB_DIR"]).glob("cluster/node-*/lib/volumes")
        search = [
            "grep",
            "-rqs",
            "--include=*.seg",
            "the next release's section",
            *map(str, volumes),
        ]
        return "the next release's field" in logs, not subprocess.call(search)

    def status(self) -> Any:
        return self.kube.get(CLUSTER)["status"]

    def uids(self) -> set[str]:
        return {pod["metadata"]["uid"] for pod in self.cluster.pods().values()}
