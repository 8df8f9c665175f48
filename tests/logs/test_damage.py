"""Seeded properties of the parsers: what is whole reads alike, and what is not ends in no traceback."""

import json
import struct

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from benchmarks import log_files
from helpers import write
from hil.logs.reading import read_log
from hil.logs.table import parse_table
from hil.logs.tlog_frames import read_frames
from hil.review.inspection import inspect
from hil.spec.errors import InputError

SEEDED = settings(
    derandomize=True, database=None, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
FLIGHT = log_files.flown(6, 5)
WRITERS = {
    "a.ulg": log_files.write_ulog,
    "a.bin": log_files.write_dataflash,
    "a.tlog": log_files.write_tlog,
    "a.csv": log_files.write_table,
    "a.parquet": log_files.write_table,
    "vicon.csv": lambda file, flight: log_files.write_vicon(file, 5, flight.position, flight.attitude),
    "motive.csv": lambda file, flight: log_files.write_motive(file, 5, flight.position, flight.attitude),
}
JUNK = st.binary(max_size=8) | st.text('0123456789.,;-e"\n x', max_size=4).map(str.encode)
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 8, 300, 10**6]), JUNK), min_size=1, max_size=3)


def edited(content, edits):
    for where, lost, junk in edits:
        at = len(content) * where // 10_000
        content = content[:at] + junk + content[at + lost :]
    return content


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    write(folder, "mapping.yaml", log_files.MAPPING)
    for name, writer in WRITERS.items():
        writer(folder / name, FLIGHT)
    return folder


@pytest.mark.parametrize("name", WRITERS)
@SEEDED
@given(EDITS)
def test_a_corrupted_file_is_described_or_refused_by_name(folder, name, edits):
    (file := folder / "corrupted").write_bytes(edited((folder / name).read_bytes(), edits))
    try:
        found = inspect(file, folder / "mapping.yaml")
    except InputError as error:
        assert error.place.file == file
    else:
        assert json.loads(json.dumps(found, allow_nan=False))["duration"] >= 0


def test_a_false_length_among_a_ulogs_definitions_is_not_read_for_ever(folder):
    whole = (folder / "a.ulg").read_bytes()
    (file := folder / "looping").write_bytes(whole[:16] + b"\xff\xff?" + whole[16:])
    with pytest.raises(InputError, match="corrupt"):
        read_log(file)


@pytest.mark.parametrize("name", ["a.ulg", "a.bin", "a.tlog"])
@SEEDED
@given(st.integers(5000, 9999))
def test_a_cut_log_gives_a_start_of_the_whole_one(folder, name, where):
    (file := folder / "cut").write_bytes(edited((folder / name).read_bytes(), [(where, 10**6, b"")]))
    read = read_log(file).flight.channels["position"].values[:, :, 0].T
    assert read == pytest.approx(FLIGHT.position[: len(read)], abs=1e-5) and len(read) > 5


@SEEDED
@given(EDITS)
def test_no_corrupted_frame_of_a_tlog_is_believed(folder, edits):
    def poses(content):
        heard = read_frames(content, ["ATTITUDE"])[0].get((1, 1), {})
        return {record[1:] for record in heard["ATTITUDE"].tolist()} if heard else set()

    whole = (folder / "a.tlog").read_bytes()
    assert poses(edited(whole, edits)) <= poses(whole) != set()


@SEEDED
@given(
    st.lists(st.tuples(st.floats(-1e6, 1e6, width=32), st.sampled_from(["1", "2", "signed"])), min_size=1, max_size=9)
)
def test_frames_are_read_as_pymavlink_packs_them(frames):
    """Version 2 leaves off trailing zeros."""
    link, content = mavlink.MAVLink(None, 1, 1), b""
    link.signing.secret_key = bytes(32)
    for roll, version in frames:
        link.signing.sign_outgoing = version == "signed"
        content += struct.pack(">Q", 18 * 10**14) + link.attitude_encode(7, roll, 0, 0, 0, 0, 0).pack(
            link, version == "1"
        )
    senders, damage = read_frames(content, ["ATTITUDE"])
    assert (senders[1, 1]["ATTITUDE"]["roll"].tolist(), damage) == ([roll for roll, _ in frames], [])


@SEEDED
@given(
    st.lists(st.lists(st.floats(-1e5, 1e5), min_size=3, max_size=3), min_size=1, max_size=5),
    st.sampled_from([(",", "."), (", ", "."), (";", ","), (";", "."), ("\t", ","), ("|", "."), ("  ", ".")]),
    st.sampled_from(["{:.4f}", "{:.4E}", "{:+.2f}", '"{:.4f}"']),
    st.sampled_from(["", "Run 7, 16.8 V\n\n", "sep=;\n"]),
    st.sampled_from(["\n", "\n\n", "{}\n"]),
)
def test_a_table_reads_alike_however_it_is_saved(rows, marks, form, title, line_end):
    separator, decimal = marks
    cells = [[form.format(value) for value in row] for row in rows]
    lines = [
        separator.join(row).replace(".", decimal) + line_end.format(separator) for row in [["a", "b", "c"], *cells]
    ]
    table = parse_table(None, title + "".join(lines))
    read = np.column_stack([table.numbers(table.column(name).number) for name in "abc"])
    assert read == pytest.approx(np.array([[float(cell.strip('"')) for cell in row] for row in cells]), rel=1e-12)
