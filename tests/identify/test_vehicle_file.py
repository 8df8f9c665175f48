import shutil

import pytest

from helpers import ROOT, write
from hil.identify.findings import Estimate, Findings
from hil.identify.vehicle_file import update_vehicle
from hil.spec.errors import InputError
from hil.spec.vehicle import read_vehicle


def found(**values):
    return Findings({name: Estimate.around(value, 0) for name, value in values.items()})


def vehicle(file):
    return read_vehicle(str(file), file.parent)[0]


@pytest.fixture
def x500(tmp_path):
    return shutil.copyfile(ROOT / "fixtures/vehicles/x500.yaml", tmp_path / "x500.yaml")


@pytest.mark.parametrize(("mark", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_the_determined_values_change(x500, mark, newline):
    text = """\
        # Mine
        extends: base.yaml
        propeller:
          thrust_coefficient: 8.54858e-6   # N per (rad/s)²
          torque_ratio: '0.016 m'          # kept
        motor: {max_speed: 1000 rad/s}     # fast
    """
    x500.rename(x500.with_name("base.yaml"))
    before = mark + write(x500.parent, x500.name, text).read_text().replace("\n", newline)
    x500.write_bytes(before.encode())
    x500.chmod(0o640)
    update_vehicle(x500, "rotor", found(C_T=9e-6, lag=0.02, max_speed=900, delay=0.5), keep=["motor.max_speed"])
    after = before.replace("8.54858e-6", "9e-06     ").replace("rad/s}", "rad/s, lag: 20 ms}")
    assert x500.read_bytes().decode() == after
    assert x500.stat().st_mode & 0o777 == 0o640


def test_a_file_that_extends_another_gets_its_own_values(x500):
    before = x500.read_text()
    child = x500.with_name("child.yaml")
    child.write_text("extends: x500.yaml\npropeller:\n  drag: 0  # none")
    update_vehicle(child, "rotor", found(C_T=9e-6, C_M=1.8e-7, frequency=50, damping=0.8, lag=0.032))
    update_vehicle(child, "inertia.z", found(inertia=0.04))
    update_vehicle(child, "inertia.x", found(inertia=0.025))
    changed = vehicle(child)
    assert (changed.propeller.thrust_coefficient, changed.propeller.torque_ratio) == (9e-6, 0.02)
    assert (changed.motor.lag, changed.motor.lag_down, changed.motor.frequency) == (None, None, 50)
    assert changed.inertia == (0.025, 0.0239, 0.04)
    assert "  drag: 0  # none\n" in child.read_text()
    assert x500.read_text() == before


@pytest.mark.parametrize(
    ("part", "fit", "message"),
    [
        ("rotor", found(C_T=1e-6), "nothing was written.*full thrust"),
        ("inertia.z", found(inertia=0.4), "nothing was written.*no body"),
        ("rotor", found(C_M=1e-7, delay=0.01), "determined nothing"),
        ("servo", found(rate_limit=5), "has no servo"),
    ],
)
def test_a_refusal_leaves_the_file_alone(x500, part, fit, message):
    before = x500.read_bytes()
    with pytest.raises(InputError, match=message):
        update_vehicle(x500, part, fit)
    assert x500.read_bytes() == before


def test_a_value_shared_through_an_anchor_is_not_changed(x500):
    x500.write_text(before := x500.read_text().replace("[0.0239, 0.0239,", "[&same 0.0239, *same,"))
    with pytest.raises(InputError, match="anchor"):
        update_vehicle(x500, "inertia.y", found(inertia=0.025))
    assert x500.read_text() == before
