import re

import psutil
import pytest

from helpers import HOVER, ROOT, run, write
from hil import api

PAGE = (ROOT / "docs/python.md").read_text()


def test_every_public_name_is_documented():
    assert [name for name in api.__all__ if f"`{name}" not in PAGE] == []


def test_the_pages_examples_run(tmp_path, monkeypatch):
    write(tmp_path, "scenarios/any/hover.yaml", HOVER)
    assert run(tmp_path, "pytest").returncode == 0
    monkeypatch.chdir(tmp_path)
    names, before = {}, set(psutil.Process().children())
    for block in re.findall(r"(?ms)^```python\n(.*?)^```", PAGE):
        exec(block, names)
    assert (names["result"]["id"], names["result"]["policy"]["name"]) == ("any/hover", "x500.onnx")
    assert names["result"]["inputs"]["payload"]["mass"] == pytest.approx(0.3)
    assert names["heights"].iloc[-1] == pytest.approx(1.5, abs=0.1)
    assert len(names["trials"].query("side == 'policy' and metric == 'position_rms'")) == HOVER["trials"]
    assert set(psutil.Process().children()) <= before


def test_bad_input_and_a_policy_for_another_vehicle_are_told_apart():
    with api.Lab(policy="omav") as lab:
        with pytest.raises(api.InputError, match="Did you mean 'payload'"):
            lab.grade(HOVER, paylod={})
        with pytest.raises(api.Unfit, match=r"is for omav, not x500 \(add --vehicle=omav\)"):
            lab.fly(HOVER, vehicle="any")


def test_a_keyword_in_another_letter_case_is_not_dropped():
    with api.Lab() as lab:
        assert lab.fly(HOVER, Actual={"Mass": "20 kg"}).crashed[0]
