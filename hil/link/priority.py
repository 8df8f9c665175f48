"""Real-time priority, where the system permits it."""

import os

HARNESS_PRIORITY = 50
COMPUTER_PRIORITY = 40  # below the plant, which must never wait for it


def set_priority(priority: int, inherited: bool = False) -> bool:
    """Of the calling thread, and if `inherited` of those it starts; 0 is ordinary. Returns whether it was permitted."""
    try:
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK * (not inherited), os.sched_param(priority))
    except (AttributeError, OSError):  # only Linux has it
        return False
    return True
