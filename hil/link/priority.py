"""Real-time priority, where the system permits it."""

import os

HARNESS_PRIORITY = 50
COMPUTER_PRIORITY = 40  # below the plant, which must never wait for it


def set_priority(priority: int) -> bool:
    """Of the calling thread; 0 is ordinary. Returns whether it was permitted."""
    try:
        policy = os.SCHED_FIFO if priority else os.SCHED_OTHER
        os.sched_setscheduler(0, policy | os.SCHED_RESET_ON_FORK, os.sched_param(priority))
    except (AttributeError, OSError):  # only Linux has it
        return False
    return True
