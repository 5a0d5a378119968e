"""`fswhy boost` against the same commands alone: python3 benches/boost.py [part] [tool...]

The parts are `slow`, `no-listing-cache`, `warm`, `lab` and `sshfs`; the last needs root. FILES sets
the size of the tree. NFS and SMB are in nfs.py.
"""

import functools
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from boost_cases import (
    DATA,
    OPEN_AHEAD,
    PLAIN,
    SUM_OF_COPY,
    Case,
    Run,
    make_trees,
    measure,
    of_no_help,
    reading,
)
from harness import FSWHY, ROOT, ROUNDS, race, report, run, seconds

# Each run on a slow mount takes seconds, and varies little.
SLOW_ROUNDS: int = int(os.environ.get("ROUNDS", "1"))

# Runs its arguments, and reports their wall time without that of the lab around them.
TIMER = """
import subprocess, sys, time
start = time.perf_counter()
output = subprocess.run(sys.argv[1:], check=True, stdout=subprocess.PIPE).stdout
print(time.perf_counter() - start, flush=True)
sys.stdout.buffer.write(output)
"""

# `{}` is the tree's parent, and `{work}` a local directory beside it.
TOOLS: dict[str, str] = {
    "ls": "ls -lR {}/mail",
    "ls-all": "ls -laR {}/mail",
    "find": "find {}/mail -user nobody",
    "du": "du {}/mail",
    "rsync": "rsync -ai {}/mail/ {work}/copy/",
    "rsync-both": "rsync -ai {}/mail/ {}/copy/",
    "rsync-destination": "rsync -ai {work}/copy/ {}/copy/",
    "tar": "tar --no-check-device -g {work}/state -cf {work}/mail.tar -C {} mail",
}


def make_tree(work: Path, files: int) -> None:
    """Maildirs of 200 messages on average, a few far larger, and two copies of them."""
    generator = random.Random(1)
    folders = [
        work / f"over/mail/user{index // 5}/folder{index % 5}" for index in range(files // 200)
    ]
    for folder in folders:
        for part in ("cur", "new", "tmp"):
            (folder / part).mkdir(parents=True)
    weights = [generator.lognormvariate(0, 1) for _ in folders]
    for index, folder in enumerate(generator.choices(folders, weights, k=files)):
        name = f"{1_700_000_000 + index}.M{generator.randrange(10**6)}P{index}.mail,S=0:2,S"
        (folder / ("new" if generator.random() < 0.05 else "cur") / name).touch()
    for copy in ("copy", "over/copy"):
        run(["rsync", "-a", f"{work}/over/mail/", f"{work}/{copy}/"])


def words_of(tool: str, work: Path) -> list[str]:
    return [word.replace("{work}", str(work)) for word in TOOLS[tool].split()]


def in_lab(work: Path, flags: Sequence[str], words: Sequence[str]) -> tuple[float, bytes]:
    """The time and output of a command on a fresh mount."""
    lab = [FSWHY, "lab", "--quiet", "--over", str(work / "over"), *flags, "--"]
    # The mount's path differs from run to run, so the command works from inside it.
    inside = ["env", "-C", "{}", sys.executable, "-c", TIMER]
    time, _, output = run([*lab, *inside, *(w.replace("{}", ".") for w in words)]).partition(b"\n")
    return float(time), output


def slow(tools: Sequence[str], flags: Sequence[str] = (), target: float = 10) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_tree(work, int(os.environ.get("FILES", "6000")))
        if "tar" in tools:
            in_lab(work, ["--latency", "0s"], words_of("tar", work))
            shutil.copy(work / "state", work / "level0")
        for tool in tools:
            outputs: set[bytes] = set()

            def timed(words: Sequence[str], outputs: set[bytes] = outputs) -> float:
                if "tar" in words:
                    shutil.copy(work / "level0", work / "state")
                time, output = in_lab(work, ["--latency", "1ms", *flags], words)
                outputs.add(output)
                return time

            words = words_of(tool, work)
            boosted = [FSWHY, "boost", "--quiet", "{}", "--", *words]
            times = race(
                {
                    "alone": functools.partial(timed, words),
                    "boosted": functools.partial(timed, boosted),
                },
                SLOW_ROUNDS,
            )
            if len(outputs) != 1:
                raise SystemExit(f"{tool} printed something else under boost")
            title = " ".join([f"`boost` on {tool}, 1 ms latency", *flags])
            report(title, times["alone"] / times["boosted"], at_least=target)


def no_listing_cache(tools: Sequence[str]) -> None:
    slow(tools, ["--no-listing-cache"], 7)


def warm(tools: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_tree(work, int(os.environ.get("FILES", "60000")))
        for tool in tools:
            words = [word.replace("{}", f"{work}/over") for word in words_of(tool, work)]
            contenders = {"alone": functools.partial(seconds, words)}
            for name in ("boost", "boost --open-ahead"):
                boosted = [FSWHY, *name.split(), f"{work}/over", "--", *words]
                contenders[name] = functools.partial(seconds, boosted)
            seconds(words)
            times = race(contenders, rounds=ROUNDS)
            for name in list(contenders)[1:]:
                title = f"`{name}` on {tool}, warm local tree: time against the command alone"
                report(title, times[name] / times["alone"], at_most=1.1)


def on_a_new_mount(mounting: Sequence[str | Path], point: str, work: Path, command: str) -> Run:
    """Requests are counted if the server logs them."""
    inside = ["env", "-C", point, f"COPY={work}/copy", sys.executable, "-c", TIMER]
    ran = subprocess.run(
        [*mounting, *inside, "bash", "-c", command], check=True, capture_output=True
    )
    time, _, output = ran.stdout.partition(b"\n")
    output += run(["env", f"COPY={work}/copy", "sh", "-c", SUM_OF_COPY])
    return Run(float(time), len(re.findall(rb"(?m)^\[\d+\] ", ran.stderr)) or None, output)


def cases_for(tools: Sequence[str], cases: Sequence[Case]) -> list[Case]:
    return [it for it in cases if list(tools) == list(TOOLS) or it.name.split()[0] in tools]


def sshfs(tools: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_trees(work / "over", int(os.environ.get("FILES", "1000")), 200, 5000)
        (work / "mount").mkdir()
        cases = [*reading(5, with_data=True), *of_no_help(PLAIN, OPEN_AHEAD)]
        for case in cases_for(tools, cases):
            # Logging each request takes time, so they are counted in runs of their own.
            for options in ([], ["--options", "-o sshfs_debug"]):
                point = str(work / "mount")
                fuse = [f"{ROOT}/rig/fuse", "sshfs", "--rtt", "1", *options, f"{work}/over", point]
                cold = functools.partial(on_a_new_mount, fuse, point, work)
                measure("sshfs at 1 ms", case, FSWHY, cold, SLOW_ROUNDS, is_timed=not options)


def lab(tools: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        make_trees(work / "over", 0, 200, 2000)
        mounting = [FSWHY, "lab", "--quiet", "--over", f"{work}/over", "--latency", "1ms", "--"]
        cold = functools.partial(on_a_new_mount, mounting, "{}", work)
        for case in cases_for(tools, of_no_help(PLAIN, DATA, OPEN_AHEAD)):
            measure("1 ms latency", case, FSWHY, cold, SLOW_ROUNDS)


PARTS: dict[str, Callable[[Sequence[str]], None]] = {
    "slow": slow,
    "no-listing-cache": no_listing_cache,
    "warm": warm,
    "lab": lab,
    "sshfs": sshfs,
}

if __name__ == "__main__":
    for part in sys.argv[1:2] or list(PARTS):
        PARTS[part](sys.argv[2:] or list(TOOLS))
