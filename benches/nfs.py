"""`boost` on the rig's NFS and SMB, 20 ms away: python3 benches/nfs.py [nfs3|nfs4|smb]...

It needs a guest: see rig/README.md. FILES sets the number of small files.
"""

import os
import sys
from functools import partial

from boost_cases import (
    NEVER_UNDER,
    OPEN_AHEAD,
    PLAIN,
    SUM_OF_COPY,
    Case,
    Run,
    measure,
    of_no_help,
    reading,
)
from budget import in_guest
from cold_nfs import cold_on_nfs
from harness import FSWHY, ROOT

DU: str = "{boost} du folders"
CASES: dict[str, list[Case]] = {
    "nfs3": [
        *reading(8, with_data=True),
        Case("du", DU, {PLAIN: 2.5, OPEN_AHEAD: 4.5}),
        Case("ls -l of a flat directory", "{boost} ls -l flat", {PLAIN: 5}),
        *of_no_help(PLAIN),
    ],
    "nfs4": [
        *reading(8, with_data=False),
        Case("du", DU, {PLAIN: 2.5, OPEN_AHEAD: 4.5}),
        *of_no_help(OPEN_AHEAD),
    ],
    "smb": [Case("du", DU, {PLAIN: NEVER_UNDER, OPEN_AHEAD: NEVER_UNDER})],
}


def cold(kind: str, command: str) -> Run:
    ran = cold_on_nfs(kind, f"(cd /mnt/share; COPY=/tmp/copy; {command})")
    copied = in_guest(f"COPY=/tmp/copy; {SUM_OF_COPY}") if "COPY" in command else b""
    return Run(ran.seconds, ran.requests, ran.output + copied)


def main() -> None:
    os.environ["FSWHY"] = FSWHY
    sizes = f"{os.environ.get('FILES', '240')} 120 600"
    in_guest(f"set -e; share reset; python3 -B {ROOT}/benches/boost_cases.py /srv/share {sizes}")
    for kind in sys.argv[1:] or list(CASES):
        for case in CASES[kind]:
            rounds = int(os.environ.get("ROUNDS", "1"))
            measure(f"{kind} at 20 ms", case, "fswhy", partial(cold, kind), rounds)
    in_guest("share reset")


if __name__ == "__main__":
    main()
