"""The engine against a bare loop, fs_mark and fio.

usage: python3 benches/engine.py [meta] [seek] [direct] [sharded] [memory]

TMPFS and DISK name the directories to work in.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import FSWHY, ROOT, Words, document, interleave, peak_mib, race, report, run

TMPFS: str = os.environ.get("TMPFS", "/dev/shm")
DISK: str = os.environ.get("DISK", "/var/tmp")
FILES: int = 200_000


def measurements(words: str, directory: str) -> list[Any]:
    return list(document(["bench", *words.split(), directory, "--repeat", "1"])["measurements"])


def rates(words: str, directory: str, field: str = "ops_per_second") -> dict[str, float]:
    return {it["phase"]: it[field] for it in measurements(words, directory)}


def median(rounds: list[dict[str, float]], phase: str) -> float:
    return statistics.median(figures[phase] for figures in rounds)


def fio(file: Path, options: str) -> Any:
    words: Words = ["fio", "--name=peer", f"--filename={file}", "--ioengine=psync"]
    return json.loads(run([*words, "--output-format=json", *options.split()]))["jobs"][0]


def meta() -> None:
    def bare(program: Path) -> dict[str, float]:
        with tempfile.TemporaryDirectory(dir=TMPFS) as directory:
            figures = map(float, run([program, directory, str(FILES)]).split())
        return dict(zip(["create", "stat", "delete"], figures, strict=True))

    def fs_mark(log: Path) -> dict[str, float]:
        # -S 0: no flush of any kind. fs_mark allows only short paths.
        with tempfile.TemporaryDirectory(dir=TMPFS) as directory:
            options = f"-n {FILES} -s 0 -S 0 -L 1 -k".split()
            table = run(["fs_mark", "-d", directory, "-l", log, *options])
        return {"create": float(table.splitlines()[-1].split()[3])}

    with tempfile.TemporaryDirectory() as build:
        program = Path(build, "bare_loop")
        run(["cc", "-O2", "-o", program, ROOT / "benches/bare_loop.c"])
        results = interleave(
            {
                "fswhy": lambda: rates(f"meta --files {FILES}", TMPFS),
                "bare": lambda: bare(program),
                "fs_mark": lambda: fs_mark(Path(build, "log")),
            }
        )
    for phase, target in [("create", 0.95), ("stat", 0.9), ("delete", 0.95)]:
        ratio = median(results["fswhy"], phase) / median(results["bare"], phase)
        report(f"{phase}, 200,000 files on tmpfs, against a bare loop", ratio, at_least=target)
    ratio = median(results["fswhy"], "create") / median(results["fs_mark"], "create")
    report("create, against fs_mark", ratio, at_least=1)


def seek() -> None:
    words = "data --size 512m --phases seek --seeks 131072 --read-only-seeks"

    def peer() -> float:
        with tempfile.TemporaryDirectory(dir=TMPFS) as directory:
            job = fio(Path(directory, "file"), "--size=512m --rw=randread --bs=4k")
        return float(job["read"]["iops"])

    medians = race({"fswhy": lambda: rates(words, TMPFS)["seek"], "fio": peer})
    ratio = medians["fswhy"] / medians["fio"]
    report("4 KiB random reads on tmpfs, against fio with psync", ratio, at_least=1.25)


def direct() -> None:
    def peer() -> dict[str, float]:
        # The same work: a new file with no space set aside, fresh data, and a closing flush.
        common = "--size=512m --bs=1m --direct=1"
        with tempfile.TemporaryDirectory(dir=DISK) as directory:
            file = Path(directory, "file")
            write = fio(file, f"{common} --rw=write --fallocate=none --end_fsync=1")
            read = fio(file, f"{common} --rw=read")
        return {"write": write["write"]["bw_bytes"], "read": read["read"]["bw_bytes"]}

    words = "data --size 512m --direct --phases write,read"
    results = interleave({"fswhy": lambda: rates(words, DISK, "bytes_per_second"), "fio": peer})
    for phase in ["write", "read"]:
        ratio = median(results["fswhy"], phase) / median(results["fio"], phase)
        work = f"sequential {phase}, direct, on a disk, against fio"
        report(work, ratio, at_least=0.9, at_most=1.1)


def sharded() -> None:
    """fswhy interleaves the layouts itself. Many short repeats ride out a noisy machine."""
    words = f"bench dirops {TMPFS} --workers 2 --iterations 10k --repeat 41".split()
    found = document(words)["measurements"]
    rate = {(it["params"]["layout"], it["phase"]): it["ops_per_second"] for it in found}
    for phase in ["create-unlink", "rename"]:
        work = f"{phase}, two workers on tmpfs, against private directories"
        report(f"sharded {work}", rate["sharded", phase] / rate["private", phase], at_least=0.9)
        report(f"shared {work}", rate["shared", phase] / rate["private", phase])
    crossing = rate["sharded", "rename-cross-shard"] / rate["private", "rename"]
    report("rename between shards, against the same", crossing)


def memory() -> None:
    peaks = [
        peak_mib([FSWHY, "bench", "meta", TMPFS, "--repeat", "1", "--files", str(files)])
        for files in (FILES, 1_999_900)
    ]
    report("`bench meta` resident, two million files", peaks[1], at_most=64, unit=" MiB")
    report("the same, against 200,000 files", peaks[1] / peaks[0], at_most=1.1)


PARTS: list[Callable[[], None]] = [meta, seek, direct, sharded, memory]

if __name__ == "__main__":
    by_name = {part.__name__: part for part in PARTS}
    for name in sys.argv[1:] or by_name:
        by_name[name]()
