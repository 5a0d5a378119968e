"""What the benchmarks share: interleaved rounds, medians, and a ratio against a target."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

ROOT: Path = Path(__file__).resolve().parent.parent
FSWHY: str = os.environ.get("FSWHY", str(ROOT / "target/release/fswhy"))
ROUNDS: int = int(os.environ.get("ROUNDS", "5"))

Words = Sequence[str | Path]


def run(words: Words) -> bytes:
    """The standard output of a command that must succeed."""
    return subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout


def seconds(words: Words) -> float:
    """The wall time of a command that must succeed."""
    start = time.perf_counter()
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    return time.perf_counter() - start


def peak_mib(words: Words) -> float:
    """The peak resident memory of a command, by GNU time."""
    with tempfile.NamedTemporaryFile("r") as report:
        seconds(["/usr/bin/time", "-f", "%M", "-o", report.name, *words])
        return int(report.read()) / 1024


def document(words: Words) -> Any:
    """The result document of a fswhy command."""
    return json.loads(run([FSWHY, *words, "--json", "-"]))


def interleave(
    contenders: Mapping[str, Callable[[], Any]], rounds: int = ROUNDS
) -> dict[str, list[Any]]:
    """Runs each contender once a round, in alternating order."""
    results: dict[str, list[Any]] = {name: [] for name in contenders}
    for index in range(rounds):
        for name in list(contenders)[:: 1 if index % 2 == 0 else -1]:
            results[name].append(contenders[name]())
    return results


def race(contenders: Mapping[str, Callable[[], float]], rounds: int = ROUNDS) -> dict[str, float]:
    """Each contender's median over interleaved rounds."""
    results = interleave(contenders, rounds)
    return {name: statistics.median(figures) for name, figures in results.items()}


def report(
    work: str,
    figure: float,
    *,
    at_least: float | None = None,
    at_most: float | None = None,
    unit: str = "x",
) -> None:
    """Prints one row of the table in docs/figures.md."""
    met = (at_least is None or figure >= at_least) and (at_most is None or figure <= at_most)
    bounds = (("at least", at_least), ("at most", at_most))
    target = ", ".join(f"{word} {bound:g}{unit}" for word, bound in bounds if bound is not None)
    verdict = "" if not target else "met" if met else "MISSED"
    print(f"| {work} | {figure:.3g}{unit} | {target} | {verdict} |", flush=True)
