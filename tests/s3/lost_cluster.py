"""A cluster is snapshotted under writes, destroyed with its volumes, and restored from a bucket."""

import base64
import contextlib
import itertools
import json
import os
import random
import re
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

KEY_ID, SECRET = "test-key-id-7c1f", "test-secret-52ab"
REPOSITORY = {"type": "s3", "settings": {"bucket": "backups", "base_path": "a/b"}}
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
RESTORE = """
apiVersion: sakuin.dev/v1alpha1
kind: SearchRepository
metadata: {name: bucket}
spec: {type: s3, bucket: backups, basePath: a/b}
---
apiVersion: sakuin.dev/v1alpha1
kind: SearchIndex
metadata: {name: declared}
spec:
  shards: 3
  restoreFrom: {repository: bucket, snapshot: second, index: events}
"""

T = TypeVar("T")


def send(method: str, url: str, body: Any = None) -> tuple[int, str]:
    data = None if body is None else (body if isinstance(body, str) else json.dumps(body)).encode()
    request = urllib.request.Request(url, data, {"Content-Type": "application/json"}, method=method)
    try:
        with OPENER.open(request, timeout=300) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def ok(method: str, url: str, body: Any = None) -> Any:
    status, text = send(method, url, body)
    assert status < 300, f"{method} {url}: {status} {text}"
    return json.loads(text)


def wait_for(what: str, attempt: Callable[[], T | None]) -> T:
    deadline = time.monotonic() + 180
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if value := attempt():
                return value
        time.sleep(0.1)
    raise AssertionError(f"gave up waiting for {what}")


@contextlib.contextmanager
def running(command: list[str], log: Path, env: dict[str, str]) -> Iterator[None]:
    """Runs with no proxy and no AWS settings but the test's own, and ends with SIGKILL."""
    with log.open("w") as out:
        env = {"PATH": os.environ["PATH"], "HOME": str(log.parent), **env}
        process = subprocess.Popen(command, stdout=out, stderr=out, env=env, cwd=log.parent)
    try:
        yield
    except BaseException:
        print(f"== {log.name}\n{log.read_text()[-3000:]}")
        raise
    finally:
        process.kill()
        process.wait()


@contextlib.contextmanager
def seaweedfs(scratch: Path) -> Iterator[str]:
    parts = ["master", "volume", "filer", "s3"]
    flags = [f"-{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    with contextlib.ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in flags]
        ports = {flag: it.getsockname()[1] for flag, it in zip(flags, sockets, strict=True)}
    keys = [{"accessKey": KEY_ID, "secretKey": SECRET}]
    user = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (scratch / "s3.json").write_text(json.dumps({"identities": [user]}))
    (scratch / "s3").mkdir()
    command = [os.environ["WEED_BIN"], "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=s3"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
    command += ["-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0"]
    command += [f"-{part}.localSocket={scratch}/{part}.sock" for part in ("filer", "s3")]
    command += [f"{flag}={port}" for flag, port in ports.items()]
    with running(command, scratch / "weed.log", {}):
        filer, s3 = (f"http://127.0.0.1:{ports[f'-{part}.port']}" for part in ("filer", "s3"))
        wait_for("a bucket", lambda: send("PUT", f"{filer}/buckets/backups/x", "x" * 9999)[0] < 300)
        wait_for("S3 to answer", lambda: send("GET", s3)[0])
        yield s3


@contextlib.contextmanager
def cluster(data: Path, nodes: int, env: dict[str, str], *more: str) -> Iterator[list[str]]:
    log = data.with_suffix(".log")
    command = [os.environ["SAKUIN_BIN"], "local", f"--nodes={nodes}", "--port=0", f"--data={data}"]
    with running([*command, *more], log, {"RUST_LOG": "info,object_store=debug", **env}):
        wait_for("the cluster to start", lambda: "Ctrl-C" in log.read_text())
        yield re.findall(r"sakuin-\d+ +(http://\S+)", log.read_text())
    for hidden in (KEY_ID, SECRET):
        assert hidden not in log.read_text() + (data / "store/journal").read_text()


class Writer(threading.Thread):
    """Creates, overwrites and deletes, and notes each id once its last write is acknowledged."""

    def __init__(self, url: str, prefix: str) -> None:
        super().__init__(daemon=True)
        self.url, self.prefix = url, prefix
        self.acknowledged: dict[str, int | None] = {}
        self.stop = threading.Event()

    def run(self) -> None:
        for n in itertools.takewhile(lambda _: not self.stop.wait(0.005), itertools.count()):
            key = f"{self.prefix}{n}"
            ok("PUT", f"{self.url}/events/_doc/{key}", {"n": -1})
            if n % 5:
                ok("PUT", f"{self.url}/events/_doc/{key}", {"n": n})
            else:
                ok("DELETE", f"{self.url}/events/_doc/{key}")
            self.acknowledged[key] = n if n % 5 else None


def snapshot_under_writes(urls: list[str], blob: str) -> dict[str, int | None]:
    """Returns what had been acknowledged before the second snapshot began."""
    url = urls[0]
    ok("PUT", f"{url}/_snapshot/bucket", REPOSITORY)
    mappings = {"properties": {"blob": {"type": "binary"}}}
    ok("PUT", f"{url}/events", {"settings": {"number_of_shards": 3}, "mappings": mappings})
    ok("PUT", f"{url}/large", {"settings": {"number_of_replicas": 0}, "mappings": mappings})
    ok("PUT", f"{url}/large/_doc/1", {"blob": blob})
    writers = [Writer(it, f"{number}-") for number, it in enumerate(urls)]
    for writer in writers:
        writer.start()
    for goal, name in [(50, "first"), (100, "second")]:

        def has_written(goal: int = goal) -> bool:
            return all(len(writer.acknowledged) > goal for writer in writers)

        wait_for("writes", has_written)
        acknowledged = {
            key: n for writer in writers for key, n in writer.acknowledged.copy().items()
        }
        taken = ok("PUT", f"{url}/_snapshot/bucket/{name}?wait_for_completion")["snapshot"]
        assert taken["state"] == "SUCCESS", taken
    stats = ok("GET", f"{url}/_snapshot/bucket/second/_status")["snapshots"][0]["stats"]
    assert stats["incremental"]["size_in_bytes"] < stats["total"]["size_in_bytes"] / 2, stats
    ok("DELETE", f"{url}/_snapshot/bucket/first")
    for writer in writers:
        assert writer.is_alive(), "a write failed"
        writer.stop.set()
        writer.join()
    return acknowledged


def check_refusals(scratch: Path, env: dict[str, str]) -> None:
    wrong = {**env, "AWS_SECRET_ACCESS_KEY": SECRET + "-wrong"}
    keyless = {name: value for name, value in env.items() if "ACCESS_KEY" not in name}
    for name, given, phrase in [("wrong", wrong, "403"), ("keyless", keyless, "no S3 credentials")]:
        with cluster(scratch / name, 1, given) as (url,):
            status, text = send("PUT", f"{url}/_snapshot/bucket", REPOSITORY)
            assert status >= 400 and phrase in text, text
            assert KEY_ID not in text and SECRET not in text, text


def main(scratch: Path) -> None:
    # Large enough for a file of more than one part.
    blob = base64.b64encode(random.Random(1).randbytes(7 << 20)).decode()
    with seaweedfs(scratch) as s3, socket.create_server(("127.0.0.1", 0)) as metadata:
        env = {"AWS_ACCESS_KEY_ID": KEY_ID, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_ENDPOINT_URL": s3}
        # If a node did look for a metadata service, it would find only this.
        env["AWS_METADATA_ENDPOINT"] = f"http://127.0.0.1:{metadata.getsockname()[1]}"
        with cluster(scratch / "lost", 3, env) as urls:
            acknowledged = snapshot_under_writes(urls, blob)
        shutil.rmtree(scratch / "lost", ignore_errors=True)

        (scratch / "restore.yaml").write_text(RESTORE)
        with cluster(scratch / "new", 2, env, "-f", "restore.yaml") as (url, other):
            listed = ok("GET", f"{url}/_cat/snapshots/bucket?format=json&h=id,status")
            assert listed == [{"id": "second", "status": "SUCCESS"}], listed
            ok("POST", f"{url}/_snapshot/bucket/second/_restore?wait_for_completion")
            ok("GET", f"{url}/_cluster/health?wait_for_status=green&timeout=120s")
            for index in ("events", "declared"):
                found = ok("POST", f"{other}/{index}/_mget", {"ids": list(acknowledged)})["docs"]
                restored = {it["_id"]: it["_source"]["n"] if it["found"] else None for it in found}
                assert restored == acknowledged, f"{index} lacks acknowledged writes"
            assert ok("GET", f"{other}/large/_doc/1")["_source"]["blob"] == blob

        check_refusals(scratch, env)
        metadata.setblocking(False)
        with contextlib.suppress(BlockingIOError):
            metadata.accept()
            raise AssertionError("a node asked for the machine's credentials")
    print(f"restored the acknowledged writes of {len(acknowledged)} ids from S3")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        main(Path(directory))
