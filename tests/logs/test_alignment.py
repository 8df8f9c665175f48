"""Motion capture beside a log."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.log_files import flown, write_motive, write_ulog, write_vicon
from hil.logs.alignment import with_truth
from hil.logs.reading import read_log
from hil.spec.errors import InputError

HEADING, MOUNTING = Rotation.from_rotvec([0, 0, 2.0]), Rotation.from_rotvec([0.1, -0.05, 1.2])


def captured(file, truth, rate, write=write_vicon):
    """In a frame of its own, with the markers askew."""
    noise = np.random.default_rng(0).normal(0, 3e-4, truth.position.shape)
    position = truth.position @ HEADING.as_matrix() + [3, -2, 0.1] + noise
    return write(file, rate, position, HEADING.inv() * truth.attitude * MOUNTING)


@pytest.mark.parametrize(
    ("offset", "log_rate", "rate", "write"),
    [(1.2345, 10, 100, write_vicon), (-7.0071, 50, 120, write_motive), (6.5432, 100, 20, write_vicon)],
)
def test_a_known_offset_and_frame_are_recovered(offset, log_rate, rate, write, tmp_path):
    flight, draw = flown(30, log_rate), np.random.default_rng(1)
    flight.position += draw.normal(0, 0.003, flight.position.shape) + np.outer(flight.time, [0.003, 0, 0.002])
    capture = captured(tmp_path / "a.csv", flown(30, rate, offset), rate, write)
    _, found = with_truth(read_log(write_ulog(tmp_path / "a.ulg", flight)), read_log(capture))
    assert found.offset == pytest.approx(offset, abs=0.002)
    assert (found.heading, found.mounting) == pytest.approx((2.0, MOUNTING.magnitude()), abs=0.01)


def test_a_long_flight_is_timed_as_well_from_some_of_its_moves(tmp_path, monkeypatch):
    monkeypatch.setattr("hil.logs.alignment._MOST_MOVES", 400)
    capture = captured(tmp_path / "a.csv", flown(30, 100, 1.2345), 100)
    _, found = with_truth(read_log(write_ulog(tmp_path / "a.ulg", flown(30))), read_log(capture))
    assert (found.offset, found.heading) == pytest.approx((1.2345, 2.0), abs=0.002)


def test_the_capture_is_the_truth(tmp_path, grade):
    log, truth = write_ulog(tmp_path / "a.ulg", flown(30)), flown(30, 100, 0.5)
    limits = "expect: {z_max: {max: 15 cm}, attitude_rms: {max: 3 deg}}"
    entry = grade(captured(tmp_path / "a.csv", truth, 100), log, limits=limits)
    assert entry["verdict"] == "pass" and entry["logs"]["policy"][0]["reference"] == "motion capture"
    assert "own estimate" not in entry["said"]
    truth.position[:, 2] += 0.2 * np.exp(-(((truth.time - 15) / 3) ** 2))  # which the estimate missed
    assert grade(log, captured(tmp_path / "a.csv", truth, 100), limits=limits)["verdict"] == "fail"


def test_what_the_capture_missed_is_not_filled_from_the_estimate(tmp_path, grade):
    truth = flown(30, 100)
    truth.position[1000:1100] = np.nan
    entry = grade(write_ulog(tmp_path / "a.ulg", flown(30)), captured(tmp_path / "a.csv", truth, 100))
    assert entry["verdict"] == "inconclusive" and "no valid position for 1" in entry["said"]


@pytest.mark.parametrize("case", ["hover", "circle", "other flight", "wrong unit", "y up", "noisy"])
def test_an_alignment_that_is_not_determined_is_refused(case, tmp_path):
    flight, truth, draw = flown(30), flown(30, 100), np.random.default_rng(2)
    for each in (flight, truth):
        if case == "hover":
            each.position[:] = draw.normal(1, 0.002, each.position.shape)
        if case == "circle":
            each.position = np.column_stack([np.cos(each.time), np.sin(each.time), 1 + 0 * each.time])
    truth.position = {
        "other flight": flown(90, 100 / 3).position,
        "wrong unit": 1.3 * truth.position,
        "y up": truth.position[:, [0, 2, 1]] * [1, 1, -1],
    }.get(case, truth.position)
    if case == "noisy":
        flight.position += np.cumsum(draw.normal(0, 0.015, flight.position.shape), axis=0)
    with pytest.raises(InputError, match="cannot align"):
        with_truth(read_log(write_ulog(tmp_path / "a.ulg", flight)), read_log(captured(tmp_path / "a.csv", truth, 100)))
