"""Everything that is drawn from a record, short of a browser."""

import csv
import io
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from helpers import fly, make_case, run, write
from hil.cli.report import FORMATS, draw_again
from hil.flight.packing import pack
from hil.flight.table import flights_csv
from hil.records.reading import BadRecord
from hil.records.run import verdict_of
from hil.report import junit, markdown, page, tables
from hil.report.text import file_stem, visible
from hil.report.traces import worst_flights


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def cases(xml):
    """Each one's outcome and properties, by name."""
    return {
        case.get("name"): (
            [child.tag for child in case if child.tag != "properties"],
            {entry.get("name"): entry.get("value") for entry in case.iter("property")},
        )
        for case in ElementTree.fromstring(xml).iter("testcase")
    }


def test_the_page_is_drawn_again_from_the_record_alone(project, record, tmp_path):
    write(tmp_path, "old/run.json", record)
    done = run(tmp_path, "hil", "report", "old", "--format=html,markdown", "--format=junit", "--json")
    result = json.loads(done.stdout)
    assert (done.returncode, result["verdict"]) == (1, "fail")
    assert [Path(file).name for file in result["files"]] == ["report.html", "report.md", "junit.xml"]
    assert (tmp_path / "old/report.html").read_bytes() == (project / "reports/latest/report.html").read_bytes()


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda record: record.update(format=99), "format 99"),
        (lambda record: record.update(verdict="pass"), "does not follow"),
        (lambda record: record["scenarios"][1].pop("window"), "cannot be drawn"),
        (lambda record: record["scenarios"][1]["plots"].update(errors="AAAA"), "cannot be drawn"),
    ],
)
def test_a_bad_record_is_named_and_nothing_is_written(record, tmp_path, damage, said):
    damage(record)
    file = write(tmp_path, "run.json", record)
    with pytest.raises(BadRecord, match=f"run.json .*{said}"):
        draw_again(tmp_path, ["markdown", "html"], None, as_json=False)
    assert list(tmp_path.iterdir()) == [file]


def test_junit_from_the_record_and_from_pytest_under_xdist_agree(project, record):
    ours, pytests = cases(junit.render(record)), cases((project / "pytest.xml").read_text())
    assert {name: outcome for name, (outcome, _) in pytests.items()} == {
        "calm": [],
        "roll": ["failure"],
        "wreck": ["failure"],
    }
    assert {name: ours[name] for name in pytests} == pytests
    metric, properties = record["scenarios"][1]["metrics"]["position_rms"], ours["roll"][1]
    assert [float(properties[f"position_rms.{key}"]) for key in ("ratio_low", "ratio_high")] == metric["interval"]
    assert "position_rms.ratio" not in ours["wreck"][1]


FIND = {"departures": [], "missed": [], "verdict": "fail", "file": "found.yaml"}
SEARCH = {"goal": "limits", "flights": 9, "parameters": 1, "policy": {"name": "indi"}, "find": FIND}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"scenarios": []}, "nothing flew"),
        ({"complete": False, "not_flown": ["later.yaml"]}, "INCOMPLETE"),
        ({"errors": [{"verdict": "rig_error", "message": "no such vehicle"}]}, "no such vehicle"),
        ({"searches": [SEARCH]}, "found.yaml"),
    ],
)
def test_no_output_passes_a_run_that_did_not(record, change, said):
    record |= {"scenarios": record["scenarios"][:1], **change}
    record["verdict"] = verdict_of(record)
    assert any(outcome in (["failure"], ["error"]) for outcome, _ in cases(junit.render(record)).values())
    assert not markdown.render(record).startswith("## PASS")
    assert "<b>PASS</b>" not in page.render(record)
    for output in (junit, markdown, page):
        assert said in output.render(record)


def test_a_scenario_that_never_flew_is_in_every_output(record, tmp_path):
    (scenario,) = record["scenarios"] = record["scenarios"][:1]
    check = {**scenario["checks"][0], "verdict": "rig_error", "measured": "the port is gone"}
    plots = {**scenario["plots"], "commands": {}, "errors": pack({}, 1)}
    del plots["replay"]
    scenario.update(verdict="rig_error", trials=0, checks=[check], metrics={}, per_trial={}, wire=[], plots=plots)
    write(tmp_path, "run.json", {**record, "verdict": "rig_error", "rig": {**record["rig"], "emulated": True}})
    assert draw_again(tmp_path, FORMATS, None, as_json=False) == 1
    for name in ("report.html", "report.md", "junit.xml"):
        assert all(words in (tmp_path / name).read_text() for words in ("the port is gone", "EMULATED"))
    assert "calm,rig_error" in (tmp_path / "tables/metrics.csv").read_text()


def test_names_stay_text_and_steer_no_path(odd_record, odd_name, tmp_path):
    write(tmp_path, "a/b/run.json", odd_record)
    draw_again(folder := tmp_path / "a/b", FORMATS, None, as_json=False)
    shown = visible(odd_name)
    stem = file_stem(shown)
    assert {file.relative_to(folder).as_posix() for file in tmp_path.rglob("*") if file.is_file()} == {
        *("run.json", "report.html", "report.md", "junit.xml", "figures.pdf", "figures/ratios.png"),
        *(f"figures/{stem}.png", f"tables/{stem}.csv", "tables/metrics.csv", "tables/trials.csv"),
    }
    comment = MarkdownIt("commonmark").enable("table").render((folder / "report.md").read_text())
    for parsed in map(Parsed, ((folder / "report.html").read_text(), comment)):
        assert "img" not in parsed.tags
        assert "\x1b" not in parsed.text
        assert shown in parsed.text
    rows = [Parsed(row) for row in re.findall("<tr>.*?</tr>", comment, re.DOTALL)]
    assert [shown in row.text for row in rows[:2]] == [False, True]
    assert "0 of 1" in rows[1].text  # no cell was pushed off the row
    assert f"{shown}.ratio" in cases((folder / "junit.xml").read_text())[shown][1]
    for name in ("metrics", "trials"):
        first = next(csv.DictReader(io.StringIO((folder / f"tables/{name}.csv").read_text())))
        assert first["scenario"] == first["metric"] == f"'{shown}"
    assert np.array(Image.open(folder / f"figures/{stem}.png").convert("L")).std() > 10
    assert len(re.findall(rb"/Type /Page\b", (folder / "figures.pdf").read_bytes())) == 2


def test_ids_that_look_alike_get_files_of_their_own():
    ids = ("a/b", "a-b", "a b", "A/b", "a/b[1]", "a/b(1)", "..", "/")
    assert len({file_stem(name).lower() for name in ids}) == len(ids)


def test_a_fits_picture_is_taken_only_from_the_runs_folder(record, tmp_path):
    for name in ("run/rotor.png", "secret.png"):
        write(tmp_path, name, name)
    value = {"unit": "s", "measured": 1.1, "interval": [1.0, 1.2], "expected": 1.0, "tolerance": 0.5}
    fit = {"id": "bench/x", "kind": "rotor", "verdict": "pass", "vehicle": {"name": "x"}, "checks": [], "notes": []}
    record["fits"] = [{**fit, "values": {"lag": value}, "files": ["rotor.png", "../secret.png", "pruned.csv"]}]
    html = page.render(record, tmp_path / "run", tmp_path)
    assert Parsed(html).tags.count("img") == 1
    assert re.findall('href="(\\./.*?)"', html) == ["./run/rotor.png"]
    assert "bench-x-deviations" in html


def test_many_flights_over_the_wire_do_not_lengthen_the_page_or_overflow_a_comment(record):
    def with_flights(count):
        roll = record["scenarios"][1]
        wire = [{**roll["wire"][0], "messages": ["armed"]}] * count
        return {**record, "scenarios": [{**roll, "wire": wire, "checks": roll["checks"] * count}]}

    assert len(page.render(with_flights(900))) == pytest.approx(len(page.render(with_flights(30))), abs=100)
    assert len(markdown.render({**record, "scenarios": record["scenarios"] * 200})) < 65_536


def test_frames_hold_the_records_numbers(record):
    roll = record["scenarios"][1]
    trials = tables.trials_frame(record).query("metric == 'position_rms' and side == 'policy'")
    means = tables.metrics_frame(record).set_index(["scenario", "metric"])["policy"]
    assert trials.query("scenario == 'roll'").value.mean() == pytest.approx(means["roll", "position_rms"])
    assert trials.query("scenario == 'wreck'").value.isna().all()
    frame = worst_flights(roll)["policy"].frame().loc[0.5:]
    squares = sum((frame[f"position_{axis}"] - frame[f"position_setpoint_{axis}"]) ** 2 for axis in "xyz")
    assert np.sqrt(squares.mean()) == pytest.approx(trials.query("scenario == 'roll'").value.max(), rel=0.02)
    assert frame.attrs["units"]["tilt_5"] == "rad"


def test_a_flights_frame_is_of_one_trial_and_its_csv_lines_up_unlike_sides():
    flight = fly(make_case(), trials=2)
    with pytest.raises(ValueError, match="pick one"):
        flight.frame()
    whole, lean = flight.trial(1), flight.trial(0)
    np.testing.assert_array_equal(whole.frame()["rates_y"], flight.channels["rates"].values[1, :, 1])
    del lean.channels["velocity"]
    rows = list(csv.DictReader(io.StringIO(flights_csv({"policy": lean, "baseline": whole}))))
    assert rows[0]["velocity_z [m/s]"] == ""
    assert float(rows[-1]["velocity_z [m/s]"]) == pytest.approx(whole.frame()["velocity_z"].iloc[-1])
