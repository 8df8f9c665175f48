"""The schemas, read by a validator and a YAML 1.2 loader that we did not write, as an editor reads them."""

import json
import re
from functools import cache
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from helpers import ROOT
from hil.cli.init import start_project
from hil.cli.schema import write_schemas
from hil.spec.cases import read_cases
from hil.spec.schema import MODELS
from hil.spec.units import SPELT_OUT, UNITS

jsonschema = pytest.importorskip("jsonschema", reason="jsonschema comes with the dev extra")

SHIPPED = {
    "scenario": ["scenarios/**/*.yaml", "benchmarks/scenarios/*.yaml"],
    "vehicle": ["fixtures/vehicles/*.yaml", "benchmarks/fixtures/vehicles/*.yaml"],
    "rig": ["rigs/*.yaml", "examples/**/rig.yaml"],
    "manifest": ["examples/raptor.yaml"],
    "nightly": ["nightly.yaml"],
    "mapping": ["hil/logs/*.yaml"],
}


@cache
def published(kind):
    return json.loads((ROOT / "schemas" / f"{kind}.json").read_text("utf-8"))


def problems(schema, text):
    return [error.message for error in jsonschema.Draft7Validator(schema).iter_errors(YAML(typ="safe").load(text))]


def test_the_published_schemas_are_current(tmp_path):
    write_schemas(tmp_path)
    fresh = {file.stem: json.loads(file.read_text("utf-8")) for file in tmp_path.iterdir()}
    stale = [kind for kind in MODELS if fresh[kind] != published(kind)]
    assert not stale, "run: hil schema"


@pytest.mark.parametrize("kind", MODELS)
def test_every_shipped_file_is_valid(kind):
    jsonschema.Draft7Validator.check_schema(published(kind))
    files = [file for pattern in SHIPPED[kind] for file in ROOT.glob(pattern)]
    found = {file.name: problems(published(kind), file.read_text("utf-8")) for file in files}
    assert files and not any(found.values()), found


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("scenario", "{Duration: 1e1, trials: 1e3, payload: None, land: yes, track: POSE}"),
        ("scenario", "payload: {mass: 0.1 vehicle_mass + 500G, offset: [\u22128cm, '1,5 m', 2 meters]}"),
        ("scenario", "wind: {turbulence: Light}\nactual: {motor: {max_speed: 9000 RPM}, inertia: [1 kg·m², 1, 1]}"),
        ("scenario", "vary: {payload.mass: {normal: [1 kg, 50 g]}, latency: none}\nfor_each: {tank.fill: [0, 5 %]}"),
        ("scenario", "expect: {jerk: {metric: 'mine:jerk', unit: m/s, max: 1}, X_rms: {max: 1}, y_rms: none}"),
        ("scenario", "extends: [a.yaml]\nexpect: {jerk: {max: 2}}"),
        ("vehicle", "controllers: {Mine: {type: pid, rate: 3, attitude: [1, 2, 3]}}"),
        ("rig", "bench: {tolerances: {c_t: 3 %}, unchecked: [c_m]}\nfirmware: {parameters: {MPC_XY_P: 1}}"),
        ("manifest", "vehicles: x500\noutputs: [{command: rotor_speed, scale: 1000 rpm, clip: [0, 1]}]"),
        ("mapping", "position: {columns: [1, -2, z], unit: mm}"),
    ],
)
def test_what_hil_accepts_is_valid(kind, text):
    assert not problems(published(kind), text)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("scenario", "duraton: 10 s"),
        ("scenario", "duration: 10 m"),
        ("scenario", "duration:"),
        ("scenario", "trials: 0"),
        ("scenario", "tank: {fill: 50}"),
        ("scenario", "payload: 500 g"),
        ("scenario", "actual: {motor: {lagg: 1 ms}}"),
        ("scenario", "setpoint: [{roll: 60}]"),
        ("scenario", "setpoint: [{position: [0, 0, 1,5]}]"),
        ("scenario", "events: [{at: 1 s, rotor: {index: 0, strenght: 50 %}}]"),
        ("scenario", "vary: {latency: {gaussian: [0, 1]}}"),
        ("scenario", "for_each: {latency: 1 ms}"),
        ("scenario", "expect: {attitude_rsm: {max: 2 deg}}"),
        ("scenario", "expect: {attitude_rms: {max: 2 cm}}"),
        ("scenario", "expect: {position_rms: 3 cm}"),
        ("vehicle", "rotors: [{spin: left}]"),
        ("vehicle", "mass: -1"),
        ("rig", "computer: {baudrate: 57600}"),
        ("manifest", "inputs: [{signal: gyro}]"),
        ("manifest", "inputs: [{signal: attitude, form: xyzw}]"),
        ("nightly", "rig: sim"),
        ("mapping", "world: nwu"),
    ],
)
def test_a_typical_mistake_is_flagged(kind, text):
    assert problems(published(kind), text)


def test_every_spelling_of_a_unit_is_valid():
    definitions = published("scenario")["definitions"]
    kinds = [kind for kind in UNITS if kind.replace(" ", "_") in definitions]
    for kind in kinds:
        pattern = definitions[kind.replace(" ", "_")]["pattern"]
        for unit in UNITS[kind]:
            for typed in (unit, unit.upper(), unit.replace(" ", ""), *SPELT_OUT.get(unit.lower(), "").split()):
                assert re.search(pattern, f"1.5 {typed}".strip()), (kind, typed)
    assert len(kinds) > 15


def test_a_key_is_described_by_its_comment_its_units_and_its_default():
    description = published("vehicle")["properties"]["delay"]["description"]
    assert re.fullmatch(r"From command to actuator\. In s, ms, .*\. Default: 10 ms\.", description)


def test_a_new_project_is_wired_to_its_schemas(tmp_path):
    start_project(tmp_path)
    settings = json.loads((tmp_path / ".vscode/settings.json").read_text())["yaml.schemas"]
    by_settings = {
        file: tmp_path / name
        for name, globs in settings.items()
        for glob in globs
        for file in tmp_path.glob(glob.lstrip("/"))
    }
    assert set(by_settings) == set(tmp_path.rglob("*.yaml")) and len(by_settings) > 10
    for file, schema in by_settings.items():
        text = file.read_text("utf-8")
        named = Path(re.match(r"# yaml-language-server: \$schema=(.+)", text)[1])
        assert (file.parent / named).resolve() == schema.resolve()
        assert not problems(json.loads(schema.read_text("utf-8")), text)
    assert read_cases(tmp_path / "scenarios/my_quad/delivery.yaml")[0].vehicle.name == "my_quad"
