"""Whether reading other tools' results takes time and memory in line with the file.

Each kind is read at one size and at ten times that, which should cost about ten times as much.
Files past a limit should be refused sooner than the largest that is read. SCALE shrinks them all.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness import FSWHY, ROOT, Words, peak_mib, race, report, seconds

SCALE: float = float(os.environ.get("SCALE", "1"))
GROWTH: int = 10
ROUNDS: int = 3


def fixture(path: str) -> str:
    return (ROOT / "tests" / path).read_text()


def fio_jobs(count: int) -> str:
    read = {"io_bytes": 4_096_000, "io_kbytes": 4000, "total_ios": 1000, "runtime": 1000}
    jobs = [{"jobname": f"j{index}", "read": read} for index in range(count)]
    return json.dumps({"fio version": "fio-3.33", "jobs": jobs})


def bonnie_rows(count: int, *, names_differ: bool) -> str:
    row = fixture("report/fixtures/bonnie.csv").splitlines(keepends=True)[0]
    return "".join(row.replace("alpha", f"n{index * names_differ}") for index in range(count))


def strace_stats(count: int) -> str:
    line = 'newfstatat(AT_FDCWD, "/mnt/d{0}/f{1}", {{st_size=9, ...}}, 0) = 0 <0.001000>\n'
    return "".join(line.format(index // 100, index) for index in range(count))


def strace_forks(count: int) -> str:
    """Children of a parent with many open files, which are never seen to end."""
    opens = (f'1 openat(AT_FDCWD, "/f{fd}", O_RDONLY) = {fd} <0.1>\n' for fd in range(count // 20))
    forks = (f"1 fork() = {pid} <0.1>\n{pid} close(3) = 0 <0.1>\n" for pid in range(2, count))
    return "".join((*opens, *forks))


def mounts(count: int) -> str:
    pair = [fixture(f"imports/fixtures/mountstats-{when}.txt") for when in ("before", "after")]
    return "".join(
        text.replace("/run/", f"/run/{index}/").replace("1826 1826", f"{2000 + index} 0")
        for text in pair
        for index in range(count)
    )


def appended(path: str, count: int) -> str:
    return fixture(path) * count


# How to make a file of so many items, and the larger number of them.
KINDS: dict[str, tuple[Callable[[int], str], int]] = {
    "fio jobs": (fio_jobs, 20_000),
    "fio text reports": (partial(appended, "imports/fixtures/fio-2.txt"), 4000),
    "bonnie++ repeats": (partial(bonnie_rows, names_differ=False), 20_000),
    "bonnie++ machines": (partial(bonnie_rows, names_differ=True), 4000),
    "mdtest launches": (partial(appended, "report/fixtures/mdtest-4.txt"), 4000),
    "IOR launches": (partial(appended, "imports/fixtures/ior.txt"), 4000),
    "IO500 summaries": (partial(appended, "imports/fixtures/io500.txt"), 3000),
    "strace calls": (strace_stats, 500_000),
    "strace forks": (strace_forks, 100_000),
    "NFS mounts": (mounts, 5000),
}


def reading(file: Path) -> Words:
    """A report in every format."""
    outputs = [(f"--{name}", os.devnull) for name in ("json", "csv", "html", "markdown")]
    return [FSWHY, "report", file, *(word for pair in outputs for word in pair)]


def refusal_seconds(file: Path) -> float:
    start = time.perf_counter()
    ran = subprocess.run(reading(file), capture_output=True, check=False)
    if ran.returncode != 1 or b"the limit" not in ran.stderr:
        raise RuntimeError(f"not refused for a limit: {ran.stderr!r}")
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        for kind, (make, most) in KINDS.items():
            count = round(most * SCALE / GROWTH)
            small.write_text(make(count))
            large.write_text(make(count * GROWTH))
            took = race({f.name: partial(seconds, reading(f)) for f in (small, large)}, ROUNDS)
            work = f"{count * GROWTH:,} {kind} against {count:,}"
            report(f"{work}: time", took["large"] / took["small"], at_most=1.5 * GROWTH)
            memory = peak_mib(reading(large)) / peak_mib(reading(small))
            report(f"{work}: memory", memory, at_most=1.2 * GROWTH)
        small.write_text(bonnie_rows(4000, names_differ=True))
        large.write_text(bonnie_rows(50_000, names_differ=True))
        ratio = refusal_seconds(large) / seconds(reading(small))
        report("refusing 50,000 bonnie++ machines against reading 4,000", ratio, at_most=1)


if __name__ == "__main__":
    main()
