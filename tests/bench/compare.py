"""Runs the main benchmark: gives both servers the same documents and requests, in turn."""

from __future__ import annotations

import argparse
import itertools
import json
import os
import random
import re
import time
from pathlib import Path

from baseline import add_baselines
from churn import Churn
from driver import BenchError, Json, Side, log
from loading import create, load, open_corpus
from report import add_ratios
from tasks import Task
from under_load import p99_under_load


def footprint(sides: list[Side]) -> Json:
    result = {side.name: side.memory() for side in sides}
    for side in sides:
        if side.dirs:
            files = (path for top in side.dirs for path in top.rglob("*"))
            size = sum(path.stat().st_blocks * 512 for path in files if path.is_file())
            result[side.name]["disk_mib"] = size / 2**20
    return result


def run(args: argparse.Namespace, sides: list[Side]) -> Json:
    began = time.perf_counter()
    workload = json.loads(Path(__file__).with_name("workload.json").read_text())
    plan = workload["profiles"]["quick" if args.quick else "full"]
    usual = [spec["name"] for spec in workload["tasks"] if not spec.get("extra")]
    wanted = args.tasks or "|".join([*usual, "depth_.*"] if args.extra else usual)
    specs = [spec for spec in workload["tasks"] if re.fullmatch(wanted, spec["name"])]
    if not specs:
        raise BenchError("--tasks matches no task")
    corpora = {
        name: open_corpus(args.data, name, plan["docs"].get(name))
        for name in dict.fromkeys(spec["corpus"] for spec in specs)
    }
    report: Json = {
        "profile": plan,
        "layout": {key: vars(args)[key] for key in ("shards", "replicas", "clients")},
        "servers": {side.name: side.call("GET", "/").get("version") for side in sides},
        "documents": {name: len(corpus.ids) for name, corpus in corpora.items()},
        "load_average": {"start": os.getloadavg()[0]},
        "bulk": {},
        "footprint": {"before": footprint(sides)},
    }

    log("warming up indexing")
    for side, corpus in itertools.product(sides, corpora.values()):
        share = len(corpus.ids) / sum(report["documents"].values())
        ops = corpus.bulks(side.index(corpus.name), int(plan["warm_docs"] * share))
        create(side, corpus, args)
        side.drive(ops, args.clients)
    for n, (name, corpus) in enumerate(corpora.items()):
        report["bulk"][name] = {
            side.name: load(side, corpus, args, plan) for side in sides[:: -1 if n % 2 else 1]
        }
    report["footprint"]["loaded"] = footprint(sides)
    report["load_average"]["loaded"] = os.getloadavg()[0]
    for side, corpus in itertools.product(sides, corpora.values()):
        index = side.index(corpus.name)
        if (count := side.call("GET", f"/{index}/_count")["count"]) != len(corpus.ids):
            raise BenchError(f"{index} has {count} documents, not {len(corpus.ids)}")

    churns = {name: Churn(it, sides) for name, it in corpora.items()} if args.churn else {}
    tasks = [
        Task(spec, corpora[spec["corpus"]], random.Random(f"{args.seed}{spec['name']}"))
        for spec in specs
    ]
    for n in range(plan["warm_rounds"]):
        log(f"warm-up round {n + 1}")
        for task in tasks:
            task.attempt(task.warm, sides[:: -1 if n % 2 else 1], plan["warm_s"])
    for n in range(plan["rounds"]):
        log(f"timed round {n + 1}")
        order = sides[:: -1 if n % 2 else 1]
        for task in tasks:
            if churn := churns.get(task.corpus.name):
                churn.write()
            task.attempt(task.measure, order, plan["batch_s"], args.clients)
        report["load_average"][f"round {n + 1}"] = os.getloadavg()[0]
    report["footprint"]["after"] = footprint(sides)
    # Asked last: just after a load, OpenSearch answers with a stale cached size.
    for side, name in itertools.product(sides, report["bulk"]):
        store = side.call("GET", f"/{side.index(name)}/_stats")["_all"]["total"]["store"]
        report["bulk"][name][side.name]["store_mib"] = store["size_in_bytes"] / 2**20
    report["tasks"] = {task.spec["name"]: task.summary() for task in tasks}
    usual_tasks = [task for task in tasks if task.spec["name"] in usual]
    if args.under_load:
        p99_under_load(args, sides, usual_tasks, plan, report["tasks"])
    if args.baseline:
        known = [task for task in tasks if task.spec.get("baseline")]
        add_baselines(args.data, known, plan["batch_s"], sides[0].deadline, report["tasks"])
    report["failed"] = [task.spec["name"] for task in tasks if task.failure]
    report["seconds"] = time.perf_counter() - began
    add_ratios(report)
    return report
