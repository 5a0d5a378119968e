"""The trees and commands on which `boost` is held to its targets, whatever the server.

As a program it makes the trees in a directory: python3 boost_cases.py DIRECTORY SMALL FOLDERS FLAT
"""

import random
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import interleave, report

PLAIN, DATA, OPEN_AHEAD = "", "--data", "--open-ahead"
NEVER_UNDER: float = 0.9
# After a command, and not timed: prints what it copied, and removes that.
SUM_OF_COPY: str = (
    "[ ! -d $COPY ] || tar -C $COPY -c --sort=name --mtime=@0 . | cksum; rm -rf $COPY"
)


@dataclass
class Case:
    name: str
    # For bash, at the top of the mount. `{boost}` comes before the program that is boosted.
    command: str
    # The least speed-up, by boost's flags.
    targets: Mapping[str, float]


@dataclass
class Run:
    seconds: float
    requests: int | None
    output: bytes


def reading(target: float, with_data: bool) -> list[Case]:
    tar = {OPEN_AHEAD: target} | ({DATA: NEVER_UNDER} if with_data else {})
    return [
        Case("tar -c", "{boost} tar -c small | cksum", tar),
        Case("grep -r", "{boost} grep -r 77 small", {OPEN_AHEAD: target}),
        Case("cp -r", "{boost} cp -r small $COPY", {OPEN_AHEAD: target}),
    ]


def of_no_help(*modes: str) -> list[Case]:
    targets = dict.fromkeys(modes, NEVER_UNDER)
    return [
        Case("scattered stats", "{boost} xargs -a scattered stat -c %s", targets),
        Case("ls -f of a flat directory", "{boost} ls -f flat", targets),
        Case("du of a flat directory", "{boost} du -s flat", targets),
    ]


def measure(
    mount: str,
    case: Case,
    fswhy: str,
    run: Callable[[str], Run],
    rounds: int,
    is_timed: bool = True,
) -> None:
    """`run` runs a command on a fresh mount."""
    boosts = {flags: f"{fswhy} boost -q --ignore-atime {flags} . --" for flags in case.targets}
    commands = {"alone": ""} | boosts
    runs = interleave(
        {name: partial(run, case.command.format(boost=it)) for name, it in commands.items()}, rounds
    )
    if len({it.output for each in runs.values() for it in each}) != 1:
        raise SystemExit(f"{case.name} on {mount} printed something else under boost")
    seconds = {name: statistics.median(it.seconds for it in each) for name, each in runs.items()}
    for flags, target in case.targets.items():
        title = f"`{f'boost {flags}'.strip()}`, {case.name}, {mount}"
        if is_timed:
            report(title, seconds["alone"] / seconds[flags], at_least=target)
        if (own := runs["alone"][0].requests) is not None:
            most = max(it.requests or 0 for it in runs[flags])
            title += f": requests, {own} alone"
            report(title, most, at_most=int(1.25 * own + 200), unit="")


def make_trees(top: Path, small: int, folders: int, flat: int) -> None:
    """`small` files of 2 KiB, 20 to a directory; `folders` of 10 empty files; one `flat`."""
    generator = random.Random(1)
    files = {
        f"small/{n // 100}/{n // 20}/{n}": generator.randbytes(1024).hex() for n in range(small)
    }
    in_folders = [f"folders/{n // 100}/{n // 10}/{n}" for n in range(10 * folders)]
    files |= dict.fromkeys([*in_folders, *(f"flat/{n}" for n in range(flat))], "")
    files["scattered"] = "\n".join(generator.sample(in_folders, 200))
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)


if __name__ == "__main__":
    make_trees(Path(sys.argv[1]), *map(int, sys.argv[2:5]))
