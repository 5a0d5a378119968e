"""How often `fswhy compare` and `fswhy check A B` cry wolf, and how often they catch a slowdown.

Parts: local, lab, paired. RUNS is the number of separate runs on each side; every run of one
side is compared with every run of the other. KEEP names a directory for the results.
"""

import itertools
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from harness import FSWHY, Words, report, run

RUNS: int = int(os.environ.get("RUNS", "20"))
REGRESSION: int = 3


def is_alarm(words: Words) -> bool:
    """Whether a gate finds a regression."""
    status = subprocess.run([*words], capture_output=True, check=False).returncode
    if status not in (0, REGRESSION):
        raise RuntimeError(f"exit {status} from {words}")
    return status == REGRESSION


def alarms(pairs: Iterable[tuple[Path, Path]]) -> float:
    """The percentage of pairs of results in which `compare` finds a regression."""
    outcomes = [is_alarm([FSWHY, "compare", old, new]) for old, new in pairs]
    return 100 * sum(outcomes) / len(outcomes)


def false_histories(saved: list[Path]) -> float:
    """The same among all stretches of three or more results, forwards and backwards."""
    bounds = itertools.combinations(range(len(saved) + 1), 2)
    stretches = [saved[start:end] for start, end in bounds if end - start >= 3]
    outcomes = []
    for stretch in [*stretches, *(it[::-1] for it in stretches)]:
        with tempfile.NamedTemporaryFile("w") as history:
            history.write("".join(path.read_text() for path in stretch))
            history.flush()
            outcomes.append(is_alarm([FSWHY, "compare", history.name]))
    return 100 * sum(outcomes) / len(outcomes)


def slow_view(directory: str | Path, latency: str) -> Words:
    """The start of a command whose `{}` is `directory` behind a slow server."""
    return [FSWHY, "lab", "--over", directory, "--latency", latency, "--"]


def local(results: Path) -> None:
    """Work bound by the processor or a shared disk, where runs drift the most."""
    for name, parent in (("tmpfs", "/dev/shm"), ("disk", "/var/tmp")):
        saved = [results / f"{name}-{index}.json" for index in range(RUNS)]
        with tempfile.TemporaryDirectory(dir=parent) as directory:
            for path in saved:
                sizes = ["--files", "10,100,300,1000"]
                run([FSWHY, "bench", "meta", directory, *sizes, "--quiet", "--json", path])
        false_alarms = alarms(itertools.permutations(saved, 2))
        report(f"compare, false alarms on {name}", false_alarms, at_most=5, unit="%")
        report(f"compare, false histories on {name}", false_histories(saved), at_most=5, unit="%")


def lab(results: Path) -> None:
    """A server that takes 1 ms a request, against itself and against one that takes 1.3 ms."""
    saved: dict[str, list[Path]] = {"1ms": [], "1300us": []}
    with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
        for index, latency in itertools.product(range(RUNS), saved):
            path = results / f"lab-{latency}-{index}.json"
            bench: Words = [
                FSWHY,
                "bench",
                "meta",
                "{}",
                "--files",
                "5,10,20",
                "--duration",
                "20ms",
            ]
            run([*slow_view(directory, latency), *bench, "--quiet", "--json", path])
            saved[latency].append(path)
    false_alarms = alarms(itertools.permutations(saved["1ms"], 2))
    report("compare, false alarms on a 1 ms server", false_alarms, at_most=5, unit="%")
    caught = alarms(itertools.product(saved["1ms"], saved["1300us"]))
    report("compare, 30% more latency caught", caught, at_least=95, unit="%")


def paired(results: Path) -> None:
    """`check A B` on two slow servers, the second as fast as the first or 30% slower."""

    def share(latency: str) -> float:
        outcomes = []
        for index in range(RUNS):
            with tempfile.TemporaryDirectory(dir="/dev/shm") as directory:
                # The inner lab must not see its own {} filled in by the outer one.
                script = (
                    'exec "$0" lab --over "$2" --latency "$3" -- '
                    '"$0" check "$1" "{""}" --budget 10s --json "$4"'
                )
                path = results / f"paired-{latency}-{index}.json"
                inner: Words = ["sh", "-c", script, FSWHY, "{}", directory, latency, path]
                outcomes.append(is_alarm([*slow_view(directory, "1ms"), *inner]))
        return 100 * sum(outcomes) / len(outcomes)

    def on_tmpfs() -> bool:
        with (
            tempfile.TemporaryDirectory(dir="/dev/shm") as first,
            tempfile.TemporaryDirectory(dir="/dev/shm") as second,
        ):
            return is_alarm([FSWHY, "check", first, second, "--budget", "10s"])

    false_alarms = 100 * sum(on_tmpfs() for _ in range(RUNS)) / RUNS
    report("check A B, false alarms on tmpfs", false_alarms, at_most=5, unit="%")
    report("check A B, false alarms on a 1 ms server", share("1ms"), at_most=5, unit="%")
    report("check A B, 30% more latency caught", share("1300us"), at_least=95, unit="%")


PARTS: dict[str, Callable[[Path], None]] = {"local": local, "lab": lab, "paired": paired}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(os.environ.get("KEEP", scratch)))
