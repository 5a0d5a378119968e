"""`bench load` against fio on the same job, and `check --for` against its programs' own tools.

usage: python3 benches/load.py [disk] [cpu] [postgres] [etcd]

TMPFS and DISK name the directories to work in, and SECONDS_EACH the length of one run.
"""

import json
import os
import re
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from harness import document, interleave, report, run

TMPFS: str = os.environ.get("TMPFS", "/dev/shm")
DISK: str = os.environ.get("DISK", "/var/tmp")
SECONDS: float = float(os.environ.get("SECONDS_EACH", "1.5"))
SIZE: str = "256m"

Figures = dict[str, float]


def fio(directory: str, options: str) -> Any:
    with tempfile.TemporaryDirectory(dir=directory) as scratch:
        words = ["fio", "--name=peer", f"--directory={scratch}", "--output-format=json"]
        return json.loads(run([*words, *options.split()]))["jobs"][0]


def fio_load(directory: str, engine: str, depth: int, options: str) -> Any:
    """The same job: offsets drawn freely, in a file written in full, with fresh data."""
    job = f"--rw=randrw --rwmixread=70 --bs=4k --size={SIZE} --norandommap --overwrite=1"
    timing = f"--time_based --runtime={SECONDS * 1000:.0f}ms --lat_percentiles=1"
    return fio(directory, f"{job} {timing} --ioengine={engine} --iodepth={depth} {options}")


def load(directory: str, depth: int, options: str) -> list[Any]:
    words = f"--size {SIZE} --queue-depth {depth} --duration {SECONDS}s --repeat 1 {options}"
    return list(document(["bench", "load", directory, *words.split()])["measurements"])


def medians(contenders: dict[str, Callable[[], Figures]], **rounds: int) -> dict[str, Figures]:
    return {
        name: {figure: statistics.median(it[figure] for it in runs) for figure in runs[0]}
        for name, runs in interleave(contenders, **rounds).items()
    }


def agree(work: str, peer: str, found: dict[str, Figures], margin: float = 0.1) -> None:
    for figure, ours in found["fswhy"].items():
        ratio = ours / found[peer][figure]
        report(f"{figure}, {work}, against {peer}", ratio, at_least=1 - margin, at_most=1 + margin)


def disk() -> None:
    def ours(depth: int) -> Figures:
        phases = load(DISK, depth, "--direct")
        tails = {f"{it['phase']} p99": it["latency_ns"]["p99"] for it in phases}
        return {"rate": sum(it["ops_per_second"] for it in phases), **tails}

    def peer(depth: int) -> Figures:
        job = fio_load(DISK, "psync" if depth == 1 else "io_uring", depth, "--direct=1")
        tails = {
            f"{phase} p99": job[phase]["lat_ns"]["percentile"]["99.000000"]
            for phase in ["read", "write"]
        }
        return {"rate": job["read"]["iops"] + job["write"]["iops"], **tails}

    for depth in [1, 32]:
        found = medians({"fswhy": partial(ours, depth), "fio": partial(peer, depth)})
        agree(f"70/30, direct, on a disk, at depth {depth}", "fio", found)


def cpu() -> None:
    def ours(depth: int) -> Figures:
        phases = load(TMPFS, depth, "")
        seconds = sum(sum(it["cpu"].values()) for it in phases)
        return {"per CPU second": sum(it["ops"] for it in phases) / seconds}

    def peer(engine: str, depth: int) -> Figures:
        job = fio_load(TMPFS, engine, depth, "")
        seconds = (job["usr_cpu"] + job["sys_cpu"]) / 100 * job["job_runtime"] / 1000
        return {"per CPU second": (job["read"]["total_ios"] + job["write"]["total_ios"]) / seconds}

    # psync has no queue, and is a peer at both depths all the same.
    for depth in [1, 32]:
        engines = {name: partial(peer, name, depth) for name in ["libaio", "io_uring"]}
        engines["psync"] = partial(peer, "psync", 1)
        found = medians({"fswhy": partial(ours, depth), **engines})
        rates = {name: figures["per CPU second"] for name, figures in found.items()}
        best = max(engines, key=rates.__getitem__)
        work = f"operations per CPU second, 4 KiB on tmpfs, at depth {depth}, against fio's {best}"
        report(work, rates["fswhy"] / rates[best], at_least=1.25)


def check_for(program: str) -> list[Any]:
    found = document(["check", "--for", program, DISK, "--repeat", "1"])["measurements"]
    return [it for it in found if it["workload"] == program]


def postgres() -> None:
    def ours() -> Figures:
        return {f"commits by {it['phase']}": it["ops_per_second"] for it in check_for("postgres")}

    def peer() -> Figures:
        program = max(Path("/usr/lib/postgresql").glob("*/bin/pg_test_fsync"))
        with tempfile.TemporaryDirectory(dir=DISK) as scratch:
            output = run([program, "-s", "1", "-f", Path(scratch, "wal")]).decode()
        one_write = output.split("Compare")[1]
        rates = re.findall(r"^ +(\w+) +([\d.]+) ops/sec", one_write, re.MULTILINE)
        return {f"commits by {method}": float(rate) for method, rate in rates}

    found = medians({"fswhy": ours, "pg_test_fsync": peer}, rounds=2)
    agree("on a disk", "pg_test_fsync", found, margin=0.2)


def etcd() -> None:
    def ours() -> Figures:
        return {"fdatasync p99": check_for("etcd")[0]["latency_ns"]["p99"]}

    def peer() -> Figures:
        job = fio(DISK, "--rw=write --ioengine=sync --fdatasync=1 --size=22m --bs=2300")
        return {"fdatasync p99": job["sync"]["lat_ns"]["percentile"]["99.000000"]}

    agree("etcd's pattern", "fio", medians({"fswhy": ours, "fio": peer}, rounds=3), margin=0.2)


PARTS: list[Callable[[], None]] = [disk, cpu, postgres, etcd]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
