"""However a run ends, the motor is told to stop within 0.5 s. The emulator's own log is the witness."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from helpers import command, latest_record, user_environment
from hil.link.priority import set_priority

IN_TIME = 0.5  # s
SPINNER = str(Path(__file__).with_name("spinner.py"))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until_gone(processes):
    deadline = time.monotonic() + 10
    while left := [process for process in processes if is_running(process)]:
        assert time.monotonic() < deadline, f"orphans: {left}"
        time.sleep(0.02)


@contextmanager
def started(words, folder):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(words, cwd=folder, env=user_environment(), process_group=0, **pipes) as harness:
        try:
            yield harness
        finally:
            harness.kill()


def stop_after(emulator, since, strike):
    """Strikes with the motor at speed. Returns how long the stop took, and when it came."""
    emulator.first(lambda throttle: throttle > 0.4, since)
    time.sleep(0.15)
    set_priority(30)  # or a wait for the processor could come between the clock and the strike
    try:
        assert emulator.commands(since)[-1][1] > 0.4, "it had stopped already"
        struck = time.monotonic()
        strike()
    finally:
        set_priority(0)
    stopped, _, source = emulator.first(lambda throttle: throttle == 0, struck, timeout=5)
    print(f"stopped after {1000 * (stopped - struck):.0f} ms, by {source}")
    return stopped - struck, stopped


def to_harness(*numbers):
    """To its whole group, as a terminal or a CI runner would."""

    def strike(harness, keeper):
        for number in numbers:
            os.killpg(harness.pid, number)
            time.sleep(0.002)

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


@pytest.mark.parametrize(("driver", "ending"), CASES)
def test_the_motor_stops_and_stays_stopped(emulate, rig_file, tmp_path, driver, ending):
    emulator, (strike, limits, said) = emulate(f"--driver={driver}"), ENDINGS[ending]
    rig = rig_file(tmp_path, **{**emulator.bench, "limits": {"current": "20 A", **limits}})
    since = time.monotonic()
    with started([sys.executable, SPINNER, rig], tmp_path) as harness:
        keeper = psutil.Process(int(harness.stdout.readline()))
        took, stopped = stop_after(emulator, since, lambda: strike(harness, keeper))
        wait_until_gone([keeper])
        harness.send_signal(signal.SIGCONT)
        assert said in harness.communicate(timeout=30)[0]
    assert took < IN_TIME
    assert not any(throttle for _, throttle, _ in emulator.commands(stopped))
    assert "throttle" not in limits or all(throttle <= 0.6 for _, throttle, _ in emulator.commands(since))


def test_the_serial_emulator_holds_its_throttle_so_that_the_other_tests_mean_something(emulate):
    emulator, since = emulate("--driver=serial"), time.monotonic()
    port = os.open(emulator.address, os.O_WRONLY | os.O_NOCTTY)
    os.write(port, b"1500\n")
    time.sleep(IN_TIME + 0.1)
    held = emulator.commands(since)
    os.write(port, b"1000\n")
    os.close(port)
    assert [throttle for _, throttle, _ in held] == [0.5]


def test_pytest_latches_after_a_freeze_and_leaves_no_process(emulate, rig_file, tmp_path):
    emulator, since = emulate("--driver=serial"), time.monotonic()
    rig = rig_file(tmp_path, **emulator.bench, scenarios=["any/hover"])
    hover = Path(__file__).parents[2] / "scenarios/any/hover.yaml"
    words = command("pytest", hover, f"--rig={rig}", f"--hil-reports={tmp_path / 'reports'}", "--trials=1")
    with started([*words, "-p", "no:cacheprovider"], tmp_path) as harness:
        took, stopped = stop_after(emulator, since, lambda: harness.send_signal(signal.SIGSTOP))
        children = psutil.Process(harness.pid).children(recursive=True)
        harness.send_signal(signal.SIGCONT)
        harness.communicate(timeout=120)
    wait_until_gone(children)
    record = latest_record(tmp_path)
    assert took < IN_TIME
    assert not any(throttle for _, throttle, _ in emulator.commands(stopped))
    assert (harness.returncode, record["verdict"], record["rig"]["emulated"]) == (1, "rig_error", True)
    for entry in (*record["fits"], *record["scenarios"]):
        assert "the harness gave no command" in entry["checks"][0]["measured"]
