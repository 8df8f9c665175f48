import math

import numpy as np
import pytest

from hil.logs import layout, table
from hil.logs.stand import read_rotor
from hil.spec.errors import InputError

PLAIN = "Time (s),ESC signal (µs),Thrust (gf),Speed (RPM)\n0.0,1000,-0.5,0\n1.5,1500,,6000\n3.0,2000,1200.25,12000\n"
EXPECTED = {
    "time": [0, 1.5, 3],
    "throttle": [0, 0.5, 1],
    "thrust": [-0.5 * 9.80665e-3, math.nan, 1200.25 * 9.80665e-3],
    "speed": [0, 200 * math.pi, 400 * math.pi],
}
HEADER, BODY = PLAIN.split("\n", 1)
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, *choices):
        file = tmp_path / "stand.csv"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_rotor(file, choices)[0]

    return read


def assert_as_expected(found):
    assert found.keys() == EXPECTED.keys()
    for name, values in EXPECTED.items():
        np.testing.assert_allclose(found[name], values, err_msg=name)


FORMS = {
    "as RCbenchmark": PLAIN.replace("\n", ",\r\n").encode("utf-8-sig"),
    "tabs": PLAIN.replace(",", "\t"),
    "line ends twice over": PLAIN.replace("\n", "\r\r\n"),
    "zeros after a loss of power": PLAIN + "\0" * 99,
    "exponents": PLAIN.replace("-0.5", "-5E-1").replace("6000", "6e+03"),
    "as NumPy": "# time_s pwm_us thrust_g rpm\n" + BODY.replace(",,", ",nan,").replace(",", " "),
    "spaces before units": "t (s)  pwm (us)  thrust (g)  rpm\n" + BODY.replace(",,", ",nan,").replace(",", " "),
    "units in cells": "t,pwm,thrust,speed\n0,1000µs,-0.5g,0\n1.5 s,1500µs,,6000 rpm\n3 s,2000µs,1200.25g,12000 RPM\n",
    "units in cells and header": PLAIN.replace("1200.25", "1200.25 g"),
    "decimal commas": EUROPEAN,
    "and thousands": EUROPEAN.replace("1200,25", "1.200,25").replace("12000", "12.000"),
    "quoted thousands": PLAIN.replace("12000", '"12,000"'),
    "titles and blank rows": "Test 3, 5 in\nPoles,14,Kv,2300\n\n" + PLAIN.replace("\n1.5", "\n,,,\n\n1.5"),
    "capitals": PLAIN.upper(),
    "units on a line": "time,pwm,thrust,speed\ns,us,g,rpm\n" + BODY,
    "units as suffixes": "time_s,pwm_us,thrust[g],rpm\n" + BODY.replace(",,", ",n/a,"),
    "units twice": "time_s,pwm (us),thrust[g],rpm\ns,us,g,-\n" + BODY,
    "header again": PLAIN.replace("\n3.0", f"\n{HEADER}\n3.0"),
    "cut off": PLAIN + "4.5,20",
    "a remark, and cut off": PLAIN.replace("\n3.0", "\nnew battery\n3.0") + "4.5,20",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_way_of_saving_reads_alike(read, form):
    assert_as_expected(read(FORMS[form]))


@pytest.mark.parametrize("content", [BODY, "Stand ready\n" + BODY.replace(",,", ",nan,").replace(",", "  ")])
def test_columns_without_a_header_are_given_by_number(read, content):
    assert_as_expected(read(content, "time=1:s", "throttle=2:1000..2000", "thrust=3:g", "speed=4:rpm"))


def test_a_flight_stand_export(read):
    names = ["ESC throttle (\u03bcs)", "force Fz (thrust) (N)", "torque MZ (torque) (N\u22c5m)", "rotation speed (rpm)"]
    found = read(",".join(["Time (s)", *(f"Powertrain 1 - {name}" for name in names)]) + "\n7,1250,2,-0.03,3000\n")
    assert {name: values[0] for name, values in found.items()} == pytest.approx(
        {"time": 0, "throttle": 0.25, "thrust": 2, "torque": -0.03, "speed": 100 * math.pi}
    )


PROBES = "Thrust (N),Motor Electrical Speed (RPM),Motor Optical Speed (RPM)\n"


@pytest.mark.parametrize("row", ["1,3000,0", "1,0,3000", "1,3000,3001"])
def test_the_speed_probe_in_use_is_found(read, row):
    assert read(PROBES + row)["speed"] == pytest.approx([100 * math.pi], rel=1e-3)


def test_a_whole_vehicle_is_shared_among_its_rotors(read):
    found = read("thrust[N],torque[Nm],rpm1,rpm2\n8,0.1,3000,4000\n8,0.1,3000,0\n")
    assert found["thrust"][0] == 4 and "torque" not in found
    np.testing.assert_allclose(found["speed"], [math.sqrt(12.5e6) * math.pi / 30, math.nan])


@pytest.mark.parametrize(
    ("content", "choices", "message"),
    [
        (PLAIN.replace(" (gf)", ""), [], r"'Thrust' has no unit.*--column=thrust=3:UNIT"),
        (PLAIN.replace("RPM", "Hz"), [], "'Hz', which is no unit of speed"),
        (PLAIN.replace(" (µs)", ""), [], "range, such as 0..1"),
        (PLAIN.replace("µs", "%"), [], r"csv:2: a throttle of 1000 is beyond full"),
        (PLAIN.replace("6000", "6OOO"), [], r"csv:3: '6OOO' in 'Speed \(RPM\)' is not a number"),
        ("thrust (g);rpm\n1,250;3000\n2,500;4000\n", [], "csv:2: '1,250'.*decimal mark or a thousands separator"),
        (HEADER + "\n" + BODY.replace(".", ","), [], "more cells than the header"),
        (PLAIN + BODY, [], "csv:5: the time goes backwards"),
        (PROBES + "1,6000,3000\n", [], "disagree"),
        ("thrust (N),rpm1,rpm2\n1,3000,0\n", [], "'rpm2' has no speed"),
        ("thrust (N),force (N)\n1,2\n", [], "could each be the thrust"),
        (BODY, [], "4 columns and no header"),
        (PLAIN, ["thrust=Trust (gf)"], r"Did you mean 'Thrust \(gf\)'"),
        (PLAIN, ["thrust=9:g"], "from 1 to 4"),
        (PLAIN, ["trust=3"], "Did you mean 'thrust'"),
        (PLAIN, ["thrust=3", "torque=3"], "twice"),
        (PLAIN.encode("cp1252"), [], "csv:1: this is not UTF-8"),
        (PLAIN.encode("utf-16"), [], "csv:1: this is not UTF-8"),
        (PLAIN.replace("1200.25", "1.2 kg"), [], "csv:4: '1.2 kg'.*not in the unit of its column"),
        ("thrust,rpm\n500 g,3000\n1.2 kg,4000\n", [], "csv:3: '1.2 kg'.*not in the unit of its column"),
        ("thrust,rpm\n500 g,3000\n1.2,4000\n", [], "csv:3: '1.2'.*has no unit, and others have 'g'"),
        ("thrust (g);rpm\n90;900\n250;12.000\n", [], "csv:3: '12.000'.*thousands separator"),
        (PLAIN.replace("1.5,1500,,", "1.5,1500,"), [], "csv:3: this row has fewer cells"),
        ("t_s thrust_g rpm\n0 1 2\n1   3000\n2 3 nan\n3 4 5\n", [], "csv:3: this row has fewer cells"),
        ("t_s my note thrust_g rpm\n0 1 2 3\n1 2 3 4\n", [], "no space within a name"),
        ('thrust_g,rpm,note\n1,2,"a\n3,4,\n5,6,"b\n7,8,\n', [], "csv:2: a quote is not closed"),
        (HEADER, [], "no rows of numbers"),
        ("", [], "no rows of numbers"),
        (b"PK\3\4\0\0\x08", [], "not a text file"),
    ],
)
def test_what_is_unclear_is_asked_for(read, content, choices, message):
    with pytest.raises(InputError, match=message):
        read(content, *choices)


def test_a_decimal_comma_may_first_show_late(read):
    assert read("thrust (N);rpm\n" + "0;0\n" * 400 + "1,5;3000\n")["thrust"][-1] == 1.5


@pytest.mark.parametrize(
    ("module", "limit", "message"),
    [
        (table, "MAX_BYTES", "larger than"),
        (table, "MAX_CELLS", "3 rows of 4"),
        (layout, "MAX_COLUMNS", "csv:1: this row has over 3 cells"),
        (layout, "MAX_LINE", "csv:1: this line is over"),
    ],
)
def test_the_limits(read, monkeypatch, module, limit, message):
    monkeypatch.setattr(module, limit, 3)
    with pytest.raises(InputError, match=message):
        read(PLAIN)
