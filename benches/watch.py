"""What `watch` costs: its share of a core, and whether its memory grows with time."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from harness import FSWHY, Words, report

SECONDS: float = float(os.environ.get("SECONDS_EACH", "50"))


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    files = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for file in files for child in file.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def resident_mib(pid: int) -> float:
    """Memory of its own, without the pages of the program."""
    lines = (Path(f"/proc/{it}/status").read_text().splitlines() for it in family(pid))
    sizes = (line.split()[1] for own in lines for line in own if line.startswith("RssAnon:"))
    return sum(map(int, sizes)) / 1024


def watch(directory: str, flags: Words) -> tuple[float, float, float]:
    """The percent of a core, and the least memory in the second and the last quarter."""
    with tempfile.TemporaryDirectory() as files:
        outputs = [f"--{kind}={files}/{kind}" for kind in ("json", "html", "prometheus")]
        words = [FSWHY, "watch", directory, "-q", f"--duration={SECONDS}s", *outputs, *flags]
        began, process = time.monotonic(), subprocess.Popen(words)
        sizes = []
        for _ in range(40):
            time.sleep(SECONDS * 0.95 / 40)
            sizes.append(resident_mib(process.pid))
        _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise SystemExit(f"fswhy watch ended with the wait status {status}")
    share = (usage.ru_utime + usage.ru_stime) / (time.monotonic() - began)
    return 100 * share, min(sizes[10:20]), min(sizes[30:])


def main() -> None:
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        percent, _, late = watch(directory, [])
        report("watch, saving three files: share of a core", percent, at_most=1, unit="%")
        report("watch: memory", late, unit=" MiB")
        # A hundred times the usual pace, so that a minute stands for well over an hour.
        _, early, late = watch(directory, ["--interval=10ms"])
        report("watch at 100 rounds a second: late memory against early", late / early, at_most=1.1)


if __name__ == "__main__":
    main()
