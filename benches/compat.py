"""The compatible front ends and MPI against their peers, on tmpfs.

Usage: python3 benches/compat.py [mdtest] [bonnie] [ranks]

`ranks` needs a build with `--features mpi`; FSWHY_MPI names it if it is not FSWHY.
FILES and MIB set the sizes.
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import FSWHY, ROOT, Words, interleave, report, run

MEMORY: str = "/dev/shm"
FILES: int = int(os.environ.get("FILES", "100000"))
MIB: int = int(os.environ.get("MIB", "1024"))
FSWHY_MPI: str = os.environ.get("FSWHY_MPI", FSWHY)

Rates = dict[str, float]


def contest(
    work: str, ours: Callable[[], Rates], theirs: Callable[[], Rates], at_least: float
) -> None:
    """One row for each phase: the median, over the rounds, of our rate over theirs."""
    rounds = interleave({"ours": ours, "theirs": theirs})
    for phase in rounds["ours"][0]:
        if any(phase not in rates for rates in rounds["theirs"]):
            print(f"| {work.format(phase)} | too quick for the peer; raise MIB | | |")
            continue
        pairs = zip(rounds["ours"], rounds["theirs"], strict=True)
        ratio = statistics.median(one[phase] / other[phase] for one, other in pairs)
        report(work.format(phase), ratio, at_least=at_least)


def file_rates(words: Words) -> Rates:
    measurements = json.loads(run([*words, "--json", "-"]))["measurements"]
    return {it["phase"]: it["ops_per_second"] for it in measurements if "file" in it["phase"]}


def mdtest() -> None:
    with tempfile.TemporaryDirectory(dir=MEMORY) as place, tempfile.TemporaryDirectory() as build:
        loop = Path(build) / "full_paths"
        run(["cc", "-O2", "-o", loop, ROOT / "benches/full_paths.c"])

        def bare() -> Rates:
            lines = run([loop, place, str(FILES)]).decode().splitlines()
            return {phase: float(rate) for phase, rate in map(str.split, lines)}

        ours = partial(file_rates, [FSWHY, "mdtest", "-F", "-n", str(FILES), "-d", place])
        contest("`mdtest -F` on tmpfs, {}, rate over a bare loop's", ours, bare, 0.95)


def touch_memory(place: str) -> None:
    """A hypervisor takes back pages that lie free for a moment, and the first write to each then
    costs more than the write itself. Both contenders start with pages that were just in use."""
    with tempfile.TemporaryFile(dir=place) as file:
        for _ in range(MIB * 5 // 4):
            file.write(bytes(1 << 20))


def bonnie() -> None:
    def rates(program: Words, place: str, sizes: str, fields: dict[str, int]) -> Rates:
        # Only ever with -n 0: the file tests of bonnie++ flush every filesystem of the machine.
        flags = f"-n 0 {sizes} -r 0 -q -x 1 -u {os.getuid()} -d".split()
        if "write" in fields:
            touch_memory(place)
        row = run([*program, *flags, place]).decode().split(",")
        return {name: float(row[at]) for name, at in fields.items() if "+" not in row[at]}

    # Apart, so that nothing comes between touching the memory and the block write.
    blocks = (f"-s {MIB}:8k:400000 -f", {"write": 11, "rewrite": 13, "read": 17, "seeks": 19})
    characters = ("-s 16 -f2", {"putc": 9, "getc": 15})
    with tempfile.TemporaryDirectory(dir=MEMORY) as place:
        for part in (blocks, characters):
            ours = partial(rates, [FSWHY, "bonnie++"], place, *part)
            theirs = partial(rates, ["bonnie++"], place, *part)
            contest("`bonnie++ -n 0` on tmpfs, {}, rate over bonnie++'s", ours, theirs, 0.85)


def ranks() -> None:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    launcher += ["--mca", "pml", "ob1", "--mca", "btl", "self,vader"]
    with tempfile.TemporaryDirectory(dir=MEMORY) as place:
        work = [FSWHY_MPI, "mdtest", "-F", "-u", "-n", str(FILES), "-d", place]
        ours = partial(file_rates, [*launcher, *work])
        theirs = partial(file_rates, [*work, "--workers", "2"])
        contest("two MPI ranks on tmpfs, {}, rate over two processes'", ours, theirs, 0.95)


def main() -> None:
    parts = {part.__name__: part for part in (mdtest, bonnie, ranks)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        parts[name]()


if __name__ == "__main__":
    main()
