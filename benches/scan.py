"""fswhy scan beside du, bfs, fd, gdu and dust: python3 benches/scan.py [PART]...

The parts are latency, warm, cold, memory and, only if named, nfs, which needs a guest: see
rig/README.md. `cold` needs root. Trees are made under TMPDIR, which should be on ext4. SCALE=0.1 makes the large
ones a tenth of the size, and TREES=DIR keeps them all there between runs.
"""

import json
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from budget import in_guest
from cold_nfs import cold_on_nfs
from harness import FSWHY, Words, document, interleave, peak_mib, race, report, run, seconds

SCALE: float = float(os.environ.get("SCALE", "1"))
MYSELF: list[str] = [sys.executable, __file__]

# A command that learns the size of every file, and a check of its output against our totals.
Peer = tuple[list[str], Callable[[bytes, Any], bool]]


def has_allocated_bytes(output: bytes, scan: Any) -> bool:
    return int(re.findall(rb"\d+", output)[0]) == int(scan["allocated_bytes"])


def is_near_allocated_bytes(output: bytes, scan: Any) -> bool:
    """gdu does not count a directory's own blocks as du does."""
    missing = int(scan["allocated_bytes"]) - int(re.findall(rb"\d+", output)[0])
    return abs(missing) <= 2 * int(scan["directory_bytes"])


PEERS: dict[str, Peer] = {
    "du": (["du", "-sB1", "{}"], has_allocated_bytes),
    "bfs": (
        ["bfs", "{}", "-printf", r"%b\n"],
        lambda output, scan: 512 * sum(map(int, output.split())) == scan["allocated_bytes"],
    ),
    "fd": (
        [shutil.which("fdfind") or "fd", "--unrestricted", "--size", "+0b", ".", "{}"],
        lambda output, scan: output.count(b"\n") == scan["files"],
    ),
    "gdu": (["gdu", "-npsc", "--no-prefix", "{}"], is_near_allocated_bytes),
    "dust": (["dust", "-Pbc", "-d", "0", "-o", "b", "{}"], has_allocated_bytes),
}


def contenders(tree: Path) -> dict[str, list[str]]:
    """Our command, and those of the installed peers once they have given the same answer."""
    commands = {"fswhy": [FSWHY, "scan", "--summary", "{}"]}
    scan = document(["scan", "--summary", tree])["scan"]
    for name, (words, agrees) in PEERS.items():
        if not shutil.which(words[0]):
            print(f"{name} is not on PATH, so it is left out", file=sys.stderr)
        elif agrees(run(on(tree, words)), scan):
            commands[name] = words
        else:
            sys.exit(f"{name} and fswhy disagree about {tree}")
    return commands


def on(tree: Path, words: list[str]) -> Words:
    return [tree if word == "{}" else word for word in words]


def fill(directory: Path, count: int, size: int) -> None:
    directory.mkdir(parents=True)
    for index in range(count):
        (directory / f"{1_700_000_000 + index}.M{index}.mail:2,S").write_bytes(b"x" * size)


def make_mail(root: Path, count: int, size: int) -> None:
    """Maildirs of 200 messages each, five to a user."""
    for box in range(count // 200):
        for name, messages in (("cur", 190), ("new", 10), ("tmp", 0)):
            fill(root / f"user{box // 5}" / f".folder{box % 5}" / name, messages, size)


@contextmanager
def tree_of(make: Callable[[Path, int, int], None], count: int, size: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary:
        path = Path(os.environ.get("TREES", temporary)) / f"{make.__name__}-{count}-{size}"
        if not path.exists():
            make(path, count, size)
        yield path


def against_peers(work: str, times: dict[str, float], over_du: float, over_best: float) -> None:
    print(work, {name: round(figure, 3) for name, figure in times.items()}, file=sys.stderr)
    ours, du = times.pop("fswhy"), times.pop("du")
    report(f"{work}, against du", du / ours, at_least=over_du)
    if times:
        best = min(times, key=times.__getitem__)
        work = f"{work}, against {best}, the best of {', '.join(times)}"
        report(work, times[best] / ours, at_least=over_best)


def over_slow_server(tree: Path, words: list[str]) -> float:
    """Each run gets a fresh mount, and is timed inside it."""
    lab: Words = [FSWHY, "lab", "--over", tree, "--latency", "1ms", "--"]
    return float(run([*lab, *MYSELF, "--time", *words]))


def latency() -> None:
    for shape, make in (("one flat directory", fill), ("a mail tree", make_mail)):
        with tree_of(make, 20_000, 100) as tree:
            commands = contenders(tree).items()
            times = race({name: partial(over_slow_server, tree, words) for name, words in commands})
        against_peers(f"`scan --summary`, 1 ms latency, 20,000 files in {shape}", times, 25, 6)


def warm() -> None:
    count = int(500_000 * SCALE)
    for shape, make in (("one flat directory", fill), ("a mail tree", make_mail)):
        with tree_of(make, count, 0) as tree:
            commands = contenders(tree).items()
            times = race({name: partial(seconds, on(tree, words)) for name, words in commands})
        against_peers(f"`scan --summary`, warm, {count:,} files in {shape}", times, 1, 1)


def on_nfs(kind: str, words: Words, agrees: Callable[[bytes, Any], bool], scan: Any) -> float:
    ran = cold_on_nfs(kind, shlex.join(map(str, words)))
    if not agrees(ran.output, scan):
        sys.exit(f"{words[0]} and fswhy disagree")
    return ran.seconds


def has_our_total(output: bytes, scan: Any) -> bool:
    return f"{scan['allocated_bytes']:,} bytes allocated".encode() in output


def nfs() -> None:
    """One round by default, as every run needs a new mount."""
    os.environ["FSWHY"] = FSWHY
    directories, files = int(200 * SCALE), int(5000 * SCALE)
    plant = f"""import os
many = [f"many/{{d // 20}}/{{d}}/{{f}}" for d in range({directories}) for f in range(5)]
for name in many + [f"flat/{{f}}" for f in range({files})]:
    os.makedirs(os.path.dirname(name), exist_ok=True)
    with open(name, "w") as file: file.write("x")"""
    in_guest(f"set -e; share reset; share mount nfs3; cd /srv/share; python3 -c '{plant}'")
    # The guest sees our files at their own paths, but has a PATH of its own.
    found = {name: shutil.which(words[0]) for name, (words, _) in PEERS.items()}
    peers = {name: ([at, *PEERS[name][0][1:]], PEERS[name][1]) for name, at in found.items() if at}
    peers["fswhy"] = (["fswhy", "scan", "--summary", "{}"], has_our_total)
    shapes = (
        ("many", f"{directories} directories of 5 files", list(peers), 10),
        ("flat", f"one directory of {files:,} files", ["fswhy", "du"], 1),
    )
    for kind in ("nfs3", "nfs4"):
        for tree, shape, names, over_du in shapes:
            scan = json.loads(in_guest(f"fswhy scan -s --json - /srv/share/{tree}"))["scan"]
            runs = {
                name: partial(on_nfs, kind, on(Path("/mnt/share", tree), words), agrees, scan)
                for name, (words, agrees) in peers.items()
                if name in names
            }
            times = race(runs, int(os.environ.get("ROUNDS", "1")))
            against_peers(f"`scan --summary`, {kind} at 20 ms, {shape}", times, over_du, 1)
    in_guest("share reset")


def cold() -> None:
    lab = [FSWHY, "lab", "--fs", "ext4", "--disk-latency", "5ms", "--"]
    times = json.loads(run([*lab, *MYSELF, "--cold", "{}"]))
    print("cold listing", times, file=sys.stderr)
    work = "`scan`, cold ext4 directory of 20,000 entries, 5 ms disk, against `ls -f`"
    report(work, times["ls"] / times["fswhy"], at_least=8)


def cold_inside_lab(mount: Path) -> None:
    directory = mount / "flat"
    fill(directory, 20_000, 0)

    def listing(words: Words) -> float:
        run([FSWHY, "lab", "--remount"])
        start = time.perf_counter()
        names = run([*words, directory]).count(b".mail:2,S\n")
        elapsed = time.perf_counter() - start
        if names != 20_000:
            sys.exit(f"{words[0]} listed {names} names")
        return elapsed

    commands = {"fswhy": [FSWHY, "scan"], "ls": ["ls", "-f"]}
    print(json.dumps(race({name: partial(listing, words) for name, words in commands.items()})))


def memory() -> None:
    count = int(2_000_000 * SCALE)
    with tree_of(fill, count, 0) as tree:
        modes = ("--summary", "--long", "--sort")
        peaks = interleave({mode: partial(peak_mib, [FSWHY, "scan", mode, tree]) for mode in modes})
    for mode, figures in peaks.items():
        work = f"`scan {mode}`, {count:,} files in one directory, peak resident"
        # A sort has to hold every line, so it has no bound.
        report(work, max(figures), at_most=None if mode == "--sort" else 64, unit=" MiB")


def main() -> None:
    parts = {part.__name__: part for part in (latency, warm, cold, memory, nfs)}
    match sys.argv[1:]:
        case ["--time", *words]:
            print(seconds(words))
        case ["--cold", mount]:
            cold_inside_lab(Path(mount))
        case names if set(names) <= set(parts):
            for name in names or list(parts)[:-1]:
                parts[name]()
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
