import math
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from hil.spec.units import UNITS, Quantity, display


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("mass", "500 g", 0.5),
        ("mass", "500g", 0.5),
        ("mass", "0.5 KG", 0.5),
        ("mass", "5e-1", 0.5),
        ("length", "\u22128 cm", -0.08),
        ("length", "010", 10),
        ("length", "1 m + 2 span", 2),
        ("angle", "60°", math.pi / 3),
        ("angle", "0", 0),
        ("ratio", "50%", 0.5),
        ("inertia", "2 kg·m²", 2),
        ("angular speed", "60 RPM", math.tau),
        ("flow", "6 l/min", 1e-4),
        ("time", "250 μs", 2.5e-4),
        ("time", "250 µs", 2.5e-4),
        ("time", "2 Seconds", 2),
        ("length", "1,5 m", 1.5),
        ("length", "\u20130,125\u202fm", -0.125),
        ("length", "1.500", 1.5),
        ("angular speed", "180 deg/sec", math.pi),
        ("inertia", "2 kg-m^2", 2),
    ],
)
def test_values_as_people_type_them(kind, text, expected):
    assert Quantity(kind).parse(text, {"length": {"span": 0.5}}) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("angle", "60", "needs its unit"),
        ("length", "3 kg", "is a mass"),
        ("length", "3 furlongs", "not a known unit"),
        ("length", "1,500 m", "decimal point"),
        ("time", "1:30", "not one number"),
        ("length", "1.000,5 m", "thousands separator"),
        ("rotor speed", "10 000 rpm", "thousands separator"),
        ("length", "1,2,3", "not one number"),
        ("length", "1\u20132 m", "not one number"),
        ("area", "10²", "not one number"),
        ("time", "nan", "not a number"),
        ("time", "1e999", "out of range"),
        ("time", ["1"], "expected a time"),
    ],
)
def test_what_is_refused(kind, text, message):
    with pytest.raises(ValueError, match=message):
        Quantity(kind).parse(text)


quickly = settings(
    derandomize=True, max_examples=150, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)


@quickly
@given(st.sampled_from(sorted(UNITS)), st.floats(1e-6, 1e6))
def test_what_is_shown_can_be_typed_back(kind, value):
    assert Quantity(kind).parse(display(value, kind)) == pytest.approx(value, rel=0.006)


@quickly
@given(
    st.sampled_from([(kind, unit) for kind, units in UNITS.items() for unit in units]),
    st.floats(-1e6, 1e6),
    st.sampled_from(["", " ", "\u00a0", "\t"]),
    st.sampled_from([str, str.upper, str.lower]),
)
def test_any_unit_in_any_case_has_its_own_size(kind_and_unit, value, gap, case):
    kind, unit = kind_and_unit
    text = f"{value}{' ' if unit == '1/s' else gap}{unit}".replace("-", "\u2212")
    assert Quantity(kind).parse(case(text)) == value * UNITS[kind][unit]


@quickly
@given(st.text("0123456789 .,+-eEmkg%°\n", max_size=12))
def test_any_text_is_a_finite_number_or_a_clear_error(text):
    try:
        assert math.isfinite(Quantity("length").parse(text))
    except ValueError as error:
        assert re.search(r"\. (Write|Use|Give)", str(error))
