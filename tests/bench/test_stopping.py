"""However a run ends, the motor is told to stop within 0.5 s. The emulator's own log is the witness."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from abreast import abreast
from bench.stands import Emulator, rig_file
from helpers import ROOT, command, latest_record

IN_TIME = 0.5  # s
SPINNER = str(Path(__file__).with_name("spinner.py"))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until_gone(processes):
    deadline = time.monotonic() + 60
    while left := [process for process in processes if is_running(process)]:
        assert time.monotonic() < deadline, f"orphans: {left}"
        time.sleep(0.02)


def start_harness(desk, words):
    return desk.start(words, stderr=subprocess.STDOUT, process_group=0)


def stop_after(emulator, strike):
    """Strikes with the motor at speed. Returns how long the stop took, and when it came."""
    emulator.first(lambda throttle: throttle > 0.4)
    time.sleep(0.15)
    before = time.monotonic()
    assert emulator.commands()[-1][1] > 0.4, "it had stopped already"
    strike()
    struck = time.monotonic()  # afterwards, so that this test's own wait for the processor does not count
    stopped, _, _ = emulator.first(lambda throttle: throttle == 0, before)
    return stopped - struck, stopped


def to_harness(*numbers):
    """To its whole group, as a terminal or a CI runner would."""

    def strike(harness, keeper):
        for index, number in enumerate(numbers):
            time.sleep(0.002 * index)
            os.killpg(harness.pid, number)

    return strike


def to_keeper(number):
    return lambda harness, keeper: keeper.send_signal(number)


def to_both(harness, keeper):
    keeper.suspend()
    harness.kill()
    keeper.kill()


def at_the_end(harness, keeper):
    keeper.suspend()
    harness.send_signal(signal.SIGALRM)


ENDINGS = {
    "an exception": (to_harness(signal.SIGUSR1), {}, "ZeroDivisionError"),
    "Ctrl-C": (to_harness(signal.SIGINT), {}, "KeyboardInterrupt"),
    "Ctrl-C twice": (to_harness(signal.SIGINT, signal.SIGINT), {}, "KeyboardInterrupt"),
    "SIGTERM": (to_harness(signal.SIGTERM), {}, ""),
    "SIGHUP": (to_harness(signal.SIGHUP), {}, ""),
    "SIGKILL": (to_harness(signal.SIGKILL), {}, ""),
    "a frozen harness": (to_harness(signal.SIGSTOP), {}, "the harness gave no command for 0.25 s"),
    "too much throttle": (to_harness(signal.SIGUSR2), {"throttle": "60 %"}, "throttle was 90 %"),
    "too much current": (to_harness(signal.SIGUSR2), {"current": "5 A"}, "its limit is 5 A"),
    "too much speed": (to_harness(signal.SIGUSR2), {"speed": "700 rad/s"}, "its limit is 700 rad/s"),
    "a terminated keeper": (to_keeper(signal.SIGTERM), {}, "got SIGTERM"),
    "a killed keeper": (to_keeper(signal.SIGKILL), {}, "process ended"),
    "a frozen keeper": (to_keeper(signal.SIGSTOP), {}, "process froze"),
    "a keeper that freezes as the flight ends": (at_the_end, {}, "process froze"),
    "both killed": (to_both, {}, ""),
}
CASES = [
    *(("serial", ending) for ending in ENDINGS if ending != "both killed"),  # it holds its throttle
    ("flight_stand", "SIGKILL"),
    ("flight_stand", "a killed keeper"),
    ("px4", "both killed"),
    ("ardupilot", "both killed"),
]


@abreast
def test_pytest_latches_after_a_freeze_and_leaves_no_process(desk):
    emulator = Emulator(desk)
    rig = rig_file(desk.folder, **emulator.bench, scenarios=["any/hover"])
    words = command("pytest", ROOT / "scenarios/any/hover.yaml", f"--rig={rig}", "--trials=1", "-p", "no:cacheprovider")
    harness = start_harness(desk, [*words, f"--hil-reports={desk.folder / 'reports'}"])
    took, stopped = stop_after(emulator, lambda: harness.send_signal(signal.SIGSTOP))
    children = psutil.Process(harness.pid).children(recursive=True)
    harness.send_signal(signal.SIGCONT)
    harness.communicate()
    wait_until_gone(children)
    record = latest_record(desk.folder)
    assert took < IN_TIME
    assert not any(throttle for _, throttle, _ in emulator.commands(stopped))
    assert (harness.returncode, record["verdict"], record["rig"]["emulated"]) == (1, "rig_error", True)
    for entry in (*record["fits"], *record["scenarios"]):
        assert "the harness gave no command" in entry["checks"][0]["measured"]


@pytest.mark.parametrize(("driver", "ending"), CASES)
@abreast
def test_the_motor_stops_and_stays_stopped(desk, driver, ending):
    emulator, (strike, limits, said) = Emulator(desk, f"--driver={driver}"), ENDINGS[ending]
    rig = rig_file(desk.folder, **{**emulator.bench, "limits": {"current": "20 A", **limits}})
    harness = start_harness(desk, [sys.executable, SPINNER, rig])
    keeper = psutil.Process(int(harness.stdout.readline()))
    took, stopped = stop_after(emulator, lambda: strike(harness, keeper))
    wait_until_gone([keeper])
    harness.send_signal(signal.SIGCONT)
    assert said in harness.communicate()[0]
    assert took < IN_TIME
    assert not any(throttle for _, throttle, _ in emulator.commands(stopped))
    assert "throttle" not in limits or all(throttle <= 0.6 for _, throttle, _ in emulator.commands())
    return f"stopped after {max(1000 * took, 0):.0f} ms"


@abreast
def test_the_serial_emulator_holds_its_throttle_so_that_the_other_tests_mean_something(desk):
    emulator = Emulator(desk)
    port = os.open(emulator.address, os.O_WRONLY | os.O_NOCTTY)
    os.write(port, b"1500\n")
    os.close(port)
    emulator.first(bool)
    time.sleep(IN_TIME + 0.1)
    assert [throttle for _, throttle, _ in emulator.commands()] == [0.5]
