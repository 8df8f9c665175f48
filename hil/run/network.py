"""A network with nothing but loopback, for programs that listen on every interface and cannot be told not to."""

import os
import subprocess
from collections.abc import Sequence
from functools import cache

import psutil


def on_loopback_only(command: Sequence[str]) -> list[str]:
    """Its children share that network. Any user but root needs a user namespace to make one."""
    script = 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"'
    return ["unshare", "-rn" if os.getuid() else "-n", "sh", "-c", script, "sh", *command]


@cache
def obstacle() -> str:
    """Why this host gives no such network. Empty if it does."""
    try:
        tried = subprocess.run(on_loopback_only(["true"]), capture_output=True, text=True)
    except OSError as error:
        return f"unshare: {error.strerror}"
    return (tried.stderr.strip() or "unshare failed") if tried.returncode else ""


def outward_interfaces() -> list[str]:
    """Those through which another machine could reach this process."""
    return [name for name, state in psutil.net_if_stats().items() if state.isup and "loopback" not in state.flags]
