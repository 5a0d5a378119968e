"""`boost` with a list and with a record, on the rig's NFS. It needs a guest: see rig/README.md.

Each command runs once unless ROUNDS is set, since a plain run takes some 20 seconds.
SCALE=0.1 makes the work a tenth of the size. Name nfs3 or nfs4 to run only that.
"""

import os
import shlex
import statistics
import sys
from functools import partial

from budget import in_guest
from cold_nfs import cold_on_nfs
from harness import FSWHY, interleave, report

ROUNDS: int = int(os.environ.get("ROUNDS", "1"))
COUNT: int = int(300 * float(os.environ.get("SCALE", "1")))

PLANT: str = f"""
import compileall, pathlib, random
share, names, modules = pathlib.Path("/srv/share"), [], []
random.seed(1)
for index in range({COUNT}):
    names.append(f"set/class{{index % 10}}/{{index}}.jpg")
    package = f"package{{index // 30}}"
    modules.append(f"{{package}}.module{{index}}" if index % 30 else package)
    source = f"lib/{{package}}/" + (f"module{{index}}.py" if index % 30 else "__init__.py")
    for name, content in (names[-1], random.randbytes(8000)), (source, b"VALUE = %d" % index):
        (share / name).parent.mkdir(parents=True, exist_ok=True)
        (share / name).write_bytes(content)
compileall.compile_dir(share / "lib", quiet=1)
random.shuffle(names)
pathlib.Path("/tmp/list").write_text("".join(f"/mnt/share/{{name}}\\n" for name in names))
pathlib.Path("/tmp/modules").write_text(" ".join(modules))
"""
LOADER: str = """
import zlib
print([zlib.crc32(open(name[:-1], "rb").read()) for name in open("/tmp/list")])
"""
IMPORT: str = """
import importlib, sys
sys.path.insert(0, "/mnt/share/lib")
print([importlib.import_module(name).VALUE for name in open("/tmp/modules").read().split()])
"""


def python(program: str) -> str:
    return f"/usr/bin/python3 -IS -c {shlex.quote(program)}"


def boosted(flags: str, command: str) -> str:
    return f"fswhy boost -q {flags} /mnt/share -- {command}"


def compare(kind: str, work: str, command: str, flags: str, target: float) -> None:
    modes = {flags: None, f"--open-ahead {flags}": target}
    commands = {"plain": command} | {mode: boosted(mode, command) for mode in modes}
    runs = interleave(
        {name: partial(cold_on_nfs, kind, it) for name, it in commands.items()}, ROUNDS
    )
    if len({run.output for each in runs.values() for run in each}) != 1:
        sys.exit(f"the outputs of {work} differ")
    seconds = {name: statistics.median(run.seconds for run in runs[name]) for name in runs}
    requests = {name: statistics.median(run.requests for run in runs[name]) for name in runs}
    print(kind, work, seconds, requests, file=sys.stderr)
    for mode, at_least in modes.items():
        row = f"{kind} at 20 ms, {work}, `{mode.rsplit(' ', 1)[0]}`"
        report(row, seconds["plain"] / seconds[mode], at_least=at_least or 0.9)
        allowed = 1.25 + 200 / requests["plain"]
        report(f"{row}: requests", requests[mode] / requests["plain"], at_most=round(allowed, 2))


def main() -> None:
    os.environ["FSWHY"] = FSWHY
    record = boosted("--record /tmp/record", python(IMPORT))
    in_guest(f"set -e; share reset; share mount nfs3; {python(PLANT)}; {record}")
    for kind in sys.argv[1:] or ("nfs3", "nfs4"):
        compare(
            kind, f"a loader of {COUNT} shuffled files", python(LOADER), "--files-from /tmp/list", 8
        )
        compare(kind, f"an import of {COUNT} modules", python(IMPORT), "--replay /tmp/record", 5)
    in_guest("share reset; rm /tmp/list /tmp/modules /tmp/record")


if __name__ == "__main__":
    main()
