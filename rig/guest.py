#!/usr/bin/env python3
"""Boots a throwaway Linux guest, and runs commands in it. See README.md beside this file."""

import argparse
import base64
import contextlib
import fcntl
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from types import FrameType

RIG: Path = Path(__file__).resolve().parent
TARGET: Path = RIG.parent / os.environ.get("CARGO_TARGET_DIR", "target")
KERNEL: Path = (TARGET / "rig/kernel").resolve()
HOME: Path = Path(os.environ.get("FSWHY_GUEST", TARGET / "rig/guest")).resolve()
RIG_FAILED: int = 125
BOOT_SECONDS: int = 300
# How long past a command's own time limit the guest may stay silent.
SILENT_SECONDS: int = 120
DISK_BYTES: int = 4 << 30


class RigError(Exception):
    """The rig failed, as opposed to a command in it."""


def address() -> str:
    """The socket, by a path that is short enough however deep HOME lies."""
    return f"/proc/self/fd/{os.open(HOME, os.O_PATH)}/socket"


def read_line(link: socket.socket) -> bytes:
    """One message; there is never a second behind it. Empty if the peer went away."""
    line = bytearray()
    with contextlib.suppress(ConnectionError, TimeoutError):
        while block := link.recv(1 << 16):
            line += block
            if block.endswith(b"\n"):
                return bytes(line)
    return b""


def lost(what: str) -> RigError:
    console = (HOME / "console").read_text(errors="replace").splitlines()
    return RigError("\n".join([f"the guest {what}; its console ends:", *console[-30:]]))


def qemu(image: Path, link: int, disks: list[int]) -> list[str]:
    host = "local,path=/,security_model=none,readonly=on,multidevs=remap"
    return [
        *("setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64"),
        *("-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"),
        *("-accel", "tcg,thread=multi", "-cpu", "qemu64,+rdrand", "-smp", "2", "-m", "2G"),
        *("-kernel", str(image), "-initrd", "initrd", "-serial", "file:console"),
        # Without the TSC, every clock read is a system call to an emulated device.
        *("-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests tsc=reliable"),
        *("-chardev", f"socket,id=agent,fd={link}"),
        *("-device", "virtio-serial", "-device", "virtserialport,chardev=agent"),
        *("-virtfs", f"{host},mount_tag=cached", "-virtfs", f"{host},mount_tag=live"),
        *("-virtfs", "local,path=9p,security_model=mapped-xattr,mount_tag=share"),
        *(
            word
            for disk in disks
            for word in ("-drive", f"file=/dev/fd/{disk},if=virtio,format=raw,cache=unsafe")
        ),
    ]


@contextlib.contextmanager
def claimed_home() -> Iterator[None]:
    """Only names of our own are removed, since the user chooses HOME."""

    def clear() -> None:
        shutil.rmtree(HOME / "9p", ignore_errors=True)
        for name in ("socket", "initrd", "console"):
            (HOME / name).unlink(missing_ok=True)

    HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
    if any(HOME.iterdir()) and not (HOME / "running").exists():
        raise RigError(f"{HOME} holds other files; set FSWHY_GUEST to a new directory")
    with open(HOME / "running", "w") as running:
        try:
            fcntl.flock(running, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise RigError(f"a guest is already running in {HOME}") from None
        clear()
        try:
            (HOME / "9p").mkdir()
            (HOME / "console").touch()
            yield
        finally:
            clear()


@contextlib.contextmanager
def booted(image: Path | None) -> Iterator[socket.socket]:
    """The link to the agent of a new guest, which runs `image` or else Debian's kernel."""
    subprocess.run([RIG / "prepare", HOME / "initrd", *([] if image else [KERNEL])], check=True)
    link, far_end = socket.socketpair()
    with far_end, tempfile.TemporaryFile(dir=HOME) as one, tempfile.TemporaryFile(dir=HOME) as two:
        disks = [one.fileno(), two.fileno()]
        for disk in disks:
            os.ftruncate(disk, DISK_BYTES)
        machine = subprocess.Popen(
            qemu(image or KERNEL / "vmlinuz", far_end.fileno(), disks),
            cwd=HOME,
            stdin=subprocess.DEVNULL,
            pass_fds=[far_end.fileno(), *disks],
        )
    try:
        link.settimeout(BOOT_SECONDS)
        if not read_line(link):
            raise lost("did not boot")
        yield link
    finally:
        machine.kill()
        machine.wait()


def relay(request: bytes, client: socket.socket, link: socket.socket) -> None:
    seconds = json.loads(request)["timeout"] + SILENT_SECONDS
    link.settimeout(SILENT_SECONDS)
    link.sendall(request)
    if select.select([link, client], [], [], seconds)[0] == [client]:
        link.sendall(b"\n")
    if not (answer := read_line(link)):
        raise lost("stopped answering")
    with contextlib.suppress(ConnectionError):
        client.sendall(answer)


def stop_at_end_of_input() -> None:
    while os.read(0, 4096):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def leave(_signal: int, _frame: FrameType | None) -> None:
    sys.exit(0)


def start(options: argparse.Namespace) -> int:
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, leave)
    if options.until_eof:
        threading.Thread(target=stop_at_end_of_input, daemon=True).start()
    with claimed_home(), socket.socket(socket.AF_UNIX) as listener:
        # Before the boot, so that early commands wait for it.
        listener.bind(address())
        os.chmod(HOME / "socket", 0o600)
        listener.listen()
        with booted(options.kernel and options.kernel.resolve(strict=True)) as link:
            print("ready", flush=True)
            while link not in select.select([listener, link], [], [])[0]:
                with listener.accept()[0] as client:
                    request = read_line(client)
                    if request == b"stop\n":
                        return 0
                    if request:
                        relay(request, client, link)
            raise lost("died")


def ask(request: str) -> bytes:
    with socket.socket(socket.AF_UNIX) as link:
        try:
            link.connect(address())
        except (FileNotFoundError, ConnectionError):
            raise RigError(f"no guest is running in {HOME}; try `{sys.argv[0]} start`") from None
        link.sendall(request.encode() + b"\n")
        return read_line(link)


def wait_for_turn() -> None:
    """Sole use of the guest until we exit. The lock is on HOME, so `flock HOME` takes it too."""
    with contextlib.suppress(FileNotFoundError):
        fcntl.flock(os.open(HOME, os.O_RDONLY), fcntl.LOCK_EX)


def programs() -> dict[str, list[str]]:
    """What the guest has on its PATH: the source of each, and what tells a rebuild."""
    fswhy = Path(os.environ.get("FSWHY", TARGET / "debug/fswhy")).resolve()
    return {
        name: [str(path), str(path.stat().st_ctime_ns)]
        for name, path in {"fswhy": fswhy, "share": RIG / "share"}.items()
        if path.exists()
    }


def run(options: argparse.Namespace) -> int:
    if not options.has_turn:
        wait_for_turn()
    words: list[str] = options.words
    here = os.getcwd()
    is_hidden = here.split("/")[1] in ("mnt", "run", "srv", "tmp")
    request = {
        "words": ["bash", "-c", *words] if len(words) == 1 else words,
        "directory": f"/host{here}" if is_hidden else here,
        "programs": programs(),
        "user": options.user,
        "cpu_max": options.cpu_max,
        "timeout": options.timeout,
    }
    if not (line := ask(json.dumps(request))):
        raise RigError("the guest ended before the command did")
    answer = json.loads(line)
    sys.stdout.buffer.write(base64.b64decode(answer["stdout"]))
    sys.stderr.buffer.write(base64.b64decode(answer["stderr"]))
    return int(answer["status"])


def stop(_options: argparse.Namespace) -> int:
    wait_for_turn()
    ask("stop")
    with open(HOME / "running") as running:
        fcntl.flock(running, fcntl.LOCK_EX)
    return 0


def seconds(text: str) -> float:
    if not 0 < (value := float(text)) < 1e6:
        raise ValueError(text)
    return value


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    verbs = parser.add_subparsers(required=True)
    verb = verbs.add_parser("start", help="boot, print `ready`, and serve until ended")
    verb.set_defaults(action=start)
    verb.add_argument("--until-eof", action="store_true", help="end when standard input does")
    verb.add_argument(
        "--kernel", type=Path, help="an image from kernel/build, in place of Debian's"
    )
    verb = verbs.add_parser("run", help="run a command, and pass on its output and status")
    verb.set_defaults(action=run)
    verb.add_argument("--user", action="store_true", help="as nobody, not root")
    verb.add_argument("--timeout", type=seconds, default=300, help="then kill it and exit 124")
    verb.add_argument("--cpu-max", default="max", help="its cgroup's cpu.max: 'QUOTA PERIOD'")
    verb.add_argument("--has-turn", action="store_true", help="the caller holds the guest's lock")
    verb.add_argument("words", nargs="+", help="one bash script, or -- PROGRAM ARGUMENT...")
    verbs.add_parser("stop", help="end the guest").set_defaults(action=stop)
    return parser.parse_args()


if __name__ == "__main__":
    try:
        arguments = parse()
        sys.exit(arguments.action(arguments))
    except (RigError, OSError, subprocess.CalledProcessError) as error:
        print(f"rig: {error}", file=sys.stderr)
        sys.exit(RIG_FAILED)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
