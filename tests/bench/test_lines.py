"""Lines as sketches print them give the right reading or a reason, and never another reading."""

import math
import random
from contextlib import suppress

import pytest

from hil.devices.bench.lines import LONGEST_LINE, LineReader, Lines

GRAM = 9.80665e-3
PAIR = "{speed:rpm},{thrust:N}"


@pytest.mark.parametrize(
    ("form", "line", "expected"),
    [
        ("{time:ms}, {_}, {thrust:gf}", " 1500,1200 ,\t-12.5\r", {"time": 1.5, "thrust": -12.5 * GRAM}),
        ("Thrust: {thrust:g} g", "thrust:1e2g", {"thrust": 100 * GRAM}),
        ("{speed:rpm} {thrust:-0.002 gf}", "60\t1000", {"speed": math.tau, "thrust": -2 * GRAM}),
        ("{speed:rpm};{_};{thrust:N}", "60;0,25;-1,5", {"speed": math.tau, "thrust": -1.5}),
        ("{speed:rpm};{thrust:N}", "60;1.5", {"speed": math.tau, "thrust": 1.5}),
        ("{_},{_},{thrust:N}", "ovf,,2", {"thrust": 2}),
        ("{_} °C | {thrust:N}", "21.5°C|2", {"thrust": 2}),
    ],
)
def test_what_is_read(form, line, expected):
    assert LineReader(form).values(line) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("form", "line", "reason"),
    [
        ("{speed:rpm} {thrust:N}", "601000", "which is not"),
        (PAIR, "60,1,5", "which is not"),
        (PAIR, "60,", "which is not"),
        (PAIR, "60;1.5", "which is not"),
        ("{thrust:N}", "60,5", "which is not"),
        ("{time:ms},{_},{thrust:g}", "1500,1200,12,5", "which is not"),
        ("{_} {thrust:g}", "1500,1200, 12", "which is not"),
        ("{speed:rpm};{thrust:N}", "1.060,5;1", "which is not"),
        (PAIR, "60,nan", "thrust is 'nan'"),
        (PAIR, "INF,1", "speed is 'INF'"),
        (PAIR, "60,ovf", "thrust is 'ovf'"),
        (PAIR, "60,1e999", "thrust is '1e999'"),
        (PAIR, "60," + "0" * LONGEST_LINE, "over 500 characters"),
        # With backtracking, these take years.
        ("{time:us},{speed:rpm},{thrust:g},{torque:N m},{voltage:V},{current:A}", ("1" * 80 + ",") * 6, "which is not"),
        ("{_}," * 12 + "{thrust:N}", "," * 400, "which is not"),
    ],
)
def test_what_is_refused(form, line, reason):
    with pytest.raises(ValueError, match=reason):
        LineReader(form).values(line)


def test_bytes_in_which_no_line_ends_are_given_up_on():
    lines = Lines()
    assert [len(line) for _ in range(4) for line in lines.feed(b"\xfe" * 300)] == [600, 600]
    assert lines.feed(b"0,1\n60,2\n") == ["60,2"]


def test_any_cut_of_a_sketchs_output_gives_its_readings_and_no_others():
    draw = random.Random(1)
    for _ in range(300):
        between, ending = draw.choice([",", ";", "\t", ", ", " | "]), draw.choice(["\r\n", "\n", "\r"])
        point = draw.choice(".,") if between == ";" else "."
        rows = [[round(draw.uniform(-999, 999), 2) for _ in range(draw.choice([3, 3, 3, 2, 4]))] for _ in range(8)]
        printed = [between.join(f"{value:.2f}".replace(".", point) for value in row) for row in rows]
        data = ending.join([printed[0][draw.randrange(5) :], "HX711 prêt", *printed[1:], "1"]).encode()
        reader, lines, read = LineReader(between.join(["{speed:rad/s}", "{_}", "{thrust:N}"])), Lines(), []
        cuts = sorted(draw.choices(range(len(data)), k=20))
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            for line in lines.feed(data[start:end]):
                with suppress(ValueError):
                    read.append(reader.values(line))
        assert read == [{"speed": row[0], "thrust": row[2]} for row in rows[1:] if len(row) == 3]


def test_noise_is_refused_or_is_finite():
    draw, reader = random.Random(1), LineReader("{speed:rpm};{_};{thrust:N}")
    pieces, read = [*"0123456789;;;;,.-+e _\0٣", "nan", "ovf", "e400"], []
    for _ in range(5000):
        try:
            read += reader.values("".join(draw.choices(pieces, k=draw.randrange(4, 9)))).values()
        except ValueError as problem:
            assert str(problem).startswith(("which", "whose"))
    assert read and all(map(math.isfinite, read))
