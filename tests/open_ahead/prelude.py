"""What the tests' commands share. Each runs in the mount, with or without boost."""

import ctypes
import errno
import os
import time
from collections.abc import Callable

libc = ctypes.CDLL(None, use_errno=True)


def syscall(number: int, *arguments: object) -> int:
    words = [ctypes.c_long(it) if isinstance(it, int) else it for it in arguments]
    result: int = libc.syscall(number, *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), "")
    return result


def helper(name: str) -> int:
    """The process of that name that fswhy started beside us."""
    with open(f"/proc/{FSWHY}/task/{FSWHY}/children") as children:
        for child in children.read().split():
            with open(f"/proc/{child}/comm") as comm:
                if comm.read().strip() == name:
                    return int(child)
    raise LookupError(name)


def held() -> list[str]:
    """The paths that the prefetcher has open, other than as a mere handle."""
    process, paths = f"/proc/{helper('fswhy-prefetch')}", []
    for number in os.listdir(f"{process}/fd"):
        try:
            if os.lstat(f"{process}/fd/{number}").st_mode & 0o400:
                paths.append(os.readlink(f"{process}/fd/{number}"))
        except FileNotFoundError:
            pass
    return paths


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.002)


def ready(*names: str) -> None:
    """Under boost, waits until these have been opened ahead."""
    if FSWHY:
        until(lambda: {os.path.abspath(name) for name in names} <= set(held()))


def attempt(call: Callable[[], object]) -> None:
    try:
        print(call(), flush=True)
    except OSError as error:
        print(errno.errorcode[error.errno or 0], flush=True)


def show(name: str, flags: int = 0, base: int | None = None) -> None:
    """Prints the text of a file, or why it cannot be had."""
    attempt(lambda: text(os.open(name, flags, dir_fd=base)))


def text(descriptor: int) -> str:
    try:
        return os.read(descriptor, 100).decode()
    finally:
        os.close(descriptor)


def write(name: str, content: str) -> None:
    with open(name, "w") as file:
        file.write(content)


FSWHY = os.getppid() if "BOOSTED" in os.environ else 0
