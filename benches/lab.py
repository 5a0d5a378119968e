"""Cold listings and walks on the lab's spinning disk. As root."""

import json
import os
import sys
from functools import partial
from pathlib import Path

from harness import FSWHY, ROUNDS, Words, race, report, run, seconds

FILES: str = os.environ.get("FILES", "20k")
PHASES: dict[str, str] = {"cold": "as usual", "cold-readahead": "with read-ahead"}


def in_lab(filesystem: str, words: Words) -> bytes:
    return run(
        [FSWHY, "lab", "--fs", filesystem, "--size", "4G", "--seek-time", "8ms", "--", *words]
    )


def listings(filesystem: str) -> None:
    bench = [FSWHY, "bench", "readdir", "{}", "--files", FILES, "--repeat", str(min(ROUNDS, 3))]
    document = json.loads(in_lab(filesystem, [*bench, "--quiet", "--json", "-"]))
    times = {
        (it["params"]["directory"], it["phase"]): it["seconds"]
        for it in document["measurements"]
        if it["phase"] in PHASES and it["cache"] == "cold"
    }
    for directory in ("fragmented", "contiguous"):
        for phase, way in PHASES.items():
            work = f"{filesystem}, 8 ms seeks: cold listing of {FILES} names, {directory}, {way}"
            report(work, times[directory, phase] * 1000, unit=" ms")
    gain = times["fragmented", "cold"] / times["contiguous", "cold"]
    report(f"{filesystem}, 8 ms seeks: contiguous against fragmented", gain)


def walks(filesystem: str) -> None:
    times = json.loads(in_lab(filesystem, [sys.executable, __file__, "{}"]))
    work = f"{filesystem}, 8 ms seeks: 400 directories of 60 files"
    report(f"{work}, `scan --summary` against du", times["du"] / times["scan"], at_least=1)
    report(f"{work}, `boost` of du", times["du"] / times["boost"], at_least=0.9)


def walks_inside_lab(mount: Path) -> None:
    directories = [mount / f"{index % 16}/{index}" for index in range(400)]
    for directory in directories:
        directory.mkdir(parents=True)
    for index in range(60):
        for directory in directories:
            (directory / f"a-message-with-a-long-name-{index}").touch()

    def cold(words: Words) -> float:
        run([FSWHY, "lab", "--remount"])
        return seconds([*words, mount])

    commands: dict[str, Words] = {
        "du": ["du", "-s"],
        "scan": [FSWHY, "scan", "--summary"],
        "boost": [FSWHY, "boost", mount, "--", "du", "-s"],
    }
    print(json.dumps(race({name: partial(cold, words) for name, words in commands.items()})))


def main() -> None:
    # XFS puts the files' data between a directory's blocks, and ext4 only other directories.
    for filesystem in ("xfs", "ext4"):
        listings(filesystem)
        walks(filesystem)


if __name__ == "__main__":
    if sys.argv[1:]:
        walks_inside_lab(Path(sys.argv[1]))
    else:
        main()
