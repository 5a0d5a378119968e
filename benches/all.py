"""Every benchmark, as the rows of docs/figures.md. Run it as root on an idle machine."""

import subprocess
import sys
from pathlib import Path

SCRIPTS: list[str] = [
    "engine",
    "load",
    "scan",
    "boost",
    "lab",
    "watch",
    "profiler",
    "compare",
    "imports",
    "compat",
    "pdirops",
]

if __name__ == "__main__":
    here = Path(__file__).parent
    subprocess.run(["cargo", "build", "--release", "--locked"], check=True, cwd=here)
    runs = [subprocess.run([sys.executable, here / f"{it}.py"], check=False) for it in SCRIPTS]
    sys.exit(any(run.returncode for run in runs))
