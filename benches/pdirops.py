"""What `-o pdirops` gains. It builds the patched kernel if need be, and boots a guest of its own."""

import json
import os
import statistics
import subprocess
import tempfile
from collections import defaultdict

from budget import in_guest
from harness import FSWHY, ROOT, ROUNDS, interleave, report, run

PHASES: tuple[str, str] = ("create-unlink", "rename")
NFS_TARGETS: dict[str, float] = {"create-unlink": 6, "rename": 5}

Rates = dict[str, float]


def rates(mount: str, flags: str) -> Rates:
    """Rounds a second in each phase, on the new mount that `mount` makes at /mnt/share."""
    script = f"set -e; share unmount; {mount}; fswhy bench dirops /mnt/share {flags}"
    document = json.loads(in_guest(f"{script} --iterations 1000k --repeat 1 --quiet --json -"))
    return {it["phase"]: it["ops_per_second"] for it in document["measurements"]}


def ratios(one: tuple[str, str], other: tuple[str, str], rounds: int) -> Rates:
    """The median ratio of neighbouring runs, which drift under emulation touches least."""
    runs = interleave({"one": lambda: rates(*one), "other": lambda: rates(*other)}, rounds)
    by_phase = defaultdict(list)
    for above, below in zip(runs["one"], runs["other"], strict=True):
        for phase in PHASES:
            by_phase[phase].append(above[phase] / below[phase])
    return {phase: statistics.median(found) for phase, found in by_phase.items()}


def nfs(kind: str) -> None:
    plain = f"share mount {kind} --rtt 20"
    for workers, rounds in ((16, min(ROUNDS, 3)), (1, min(ROUNDS, 3))):
        flags = f"--layout shared --workers {workers} --duration 1s"
        gains = ratios((f"{plain} --options pdirops", flags), (plain, flags), rounds)
        for phase, gain in gains.items():
            work = f"{kind} at 20 ms, {workers} in one directory, {phase}: pdirops against none"
            report(work, gain, at_least=NFS_TARGETS[phase] if workers > 1 else 0.95)


def tmpfs() -> None:
    def case(options: str, layout: str, workers: int) -> tuple[str, str]:
        mount = f"mount -t tmpfs -o {options} tmpfs /mnt/share"
        return mount, f"--layout {layout} --workers {workers} --duration 200ms"

    for workers, (name, layout), target in (
        (2, ("none", "shared"), None),
        (2, ("a directory each", "private"), 0.9),
        (1, ("none", "shared"), 0.95),
    ):
        found = ratios(case("pdirops", "shared", workers), case("rw", layout, workers), 2 * ROUNDS)
        for phase, ratio in found.items():
            work = f"tmpfs, {workers} in one directory, {phase}: pdirops against {name}"
            report(work, ratio, at_least=target)


def main() -> None:
    image = run([ROOT / "kernel/build"]).decode().splitlines()[-1]
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        os.environ.update(FSWHY=FSWHY, FSWHY_GUEST=home)
        start = [str(ROOT / "rig/guest.py"), "start", "--until-eof", "--kernel", image]
        with subprocess.Popen(start, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as guest:
            if guest.stdout is None or guest.stdout.readline() != b"ready\n":
                raise SystemExit("the guest did not boot")
            in_guest("share reset")
            tmpfs()
            nfs("nfs3")
            nfs("nfs4")


if __name__ == "__main__":
    main()
