"""One command on a fresh NFS or SMB mount in the rig's guest, 20 ms from its server."""

from dataclasses import dataclass

from budget import in_guest


@dataclass
class Run:
    seconds: float
    requests: int
    output: bytes


def cold_on_nfs(kind: str, command: str) -> Run:
    """The output goes to a file, and the clock is the shell's, so that neither costs a process."""
    # The client's total includes GETACL, which is a protocol of its own.
    nfs = "awk '/^rpc/ {print $2}' /proc/net/rpc/nfs"
    sent = "share requests | awk '{sum += $2} END {print sum}'" if kind == "smb" else nfs
    script = f"""set -e; share unmount; share mount {kind} --rtt 20; before=$({sent})
        began=$EPOCHREALTIME; {command} >/tmp/output; ended=$EPOCHREALTIME
        echo $began $ended $(($({sent}) - before)); cat /tmp/output; rm /tmp/output"""
    figures, output = in_guest(script).split(b"\n", 1)
    began, ended, requests = figures.split()
    return Run(float(ended) - float(began), int(requests), output)
