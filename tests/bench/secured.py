"""Compares the CPU of light requests with and without TLS and a password, on two sakuin clusters."""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import random
import secrets
import ssl
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import servers
from bench import ROOT, release_binary
from driver import Login
from loading import Corpus, load
from report import number, print_table
from tasks import Task

TASKS = ("match_and", "match_or", "prefix", "get_by_id")


def secure(folder: Path) -> tuple[list[str], Login]:
    """As on Kubernetes: TLS and a password for clients, and mutual TLS between nodes."""
    request = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec"]
    request += ["-pkeyopt", "ec_paramgen_curve:P-256"]
    authority = ["-subj", "/CN=authority", "-keyout", "ca.key", "-out", "ca.crt"]
    node = ["-subj", "/CN=localhost", "-keyout", "tls.key", "-out", "tls.crt"]
    node += ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "subjectAltName=DNS:localhost"]
    node += ["-addext", "basicConstraints=CA:FALSE"]
    for arguments in (authority, node):
        subprocess.run([*request, *arguments], cwd=folder, capture_output=True, check=True)
    password = secrets.token_hex()
    (folder / "password").write_text(password)
    flags = [f"--tls={folder}", f"--peer-tls={folder}", f"--admin-password-file={folder}/password"]
    authorization = b"Basic " + base64.b64encode(f"admin:{password}".encode())
    return flags, Login(ssl.create_default_context(cafile=folder / "ca.crt"), authorization)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, default=ROOT / "target/corpora", help="what corpus.py made")
    add("--rounds", type=int, default=12)
    args = parser.parse_args()
    corpus, deadline = Corpus(args.data, "text", None), time.perf_counter() + 1200
    workload = json.loads(Path(__file__).with_name("workload.json").read_text())
    tasks = [Task(it, corpus, random.Random(1)) for it in workload["tasks"] if it["name"] in TASKS]
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=args.data))).resolve()
        sides = []
        for name, security in (("a", None), ("b", secure(folder))):
            cluster = servers.sakuin(release_binary(), folder / name, deadline, security=security)
            side = stack.enter_context(cluster)
            side.name = name
            # One client and one segment a shard, so that both clusters do the same work.
            layout = argparse.Namespace(shards=6, replicas=1, clients=1)
            load(side, corpus, layout, {"settle_s": 60})
            side.call("POST", f"/{side.index(corpus.name)}/_forcemerge?max_num_segments=1")
            sides.append(side)
        for task in tasks:
            task.warm(sides, 0.5)
            for n in range(args.rounds):
                task.measure(sides[:: -1 if n % 2 else 1], 0.2, 4)
    rows = []
    for task in tasks:
        plain, secured = (task.summary()[side.name]["cpu_ms"] * 1e3 for side in sides)
        rows.append([f"`{task.spec['name']}`", *map(number, (plain, secured, secured / plain))])
    print_table(["Task", "CPU, µs", "With TLS and a password", "Ratio"], rows)
    return 0


if __name__ == "__main__":
    sys.exit(main())
