import json

import pytest
from filelock import FileLock

from helpers import HOVER, latest_record, run, write

ROLL = {
    "vehicle": "omav",
    "duration": "3 s",
    "settle": "0.5 s",
    "trials": 12,
    "setpoint": [{"at": 0, "position": [0, 0, 1.5]}, {"at": 1, "position": [0, 0, 1.5], "roll": "60 deg"}],
    "events": [{"at": 2, "push": {"force": [20, 0, 0], "duration": "200 ms"}}],
    "expect": {"position_rms": {"max": "5 mm", "vs_baseline": 3}, "=1+1\a<b>": {"metric": "x_rms", "max": 1}},
}
CRASH = {**HOVER, "latency": "150 ms", "duration": "3 s", "expect": {"position_rms": {"vs_baseline": 1}}}


@pytest.fixture(scope="session")
def project(tmp_path_factory, worker_id):
    """One run, under xdist, in which a scenario passes, one misses a limit and one crashes. Our workers share it."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "report"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            for name, scenario in (("calm", HOVER), ("roll", ROLL), ("wreck", CRASH)):
                write(folder, f"scenarios/{name}.yaml", scenario)
            done = run(folder, "pytest", "-n", "2", "--junitxml=pytest.xml")
            assert done.returncode == 1, done.stdout
    return folder


@pytest.fixture
def record(project):
    return latest_record(project)


@pytest.fixture
def odd_name():
    return "=</script><img src=x onerror=alert(1)>|`$\\nope{$\"'\x1b%{x}@me ../../up"


@pytest.fixture
def odd_record(record, odd_name):
    """The failing scenario alone, with that name for itself, a metric, its controllers, vehicle, event and rig."""
    text = json.dumps({**record, "scenarios": [record["scenarios"][1]]})
    for name in ("roll", "position_rms", "omav", "omav.onnx", "pd", "push", "sim"):
        text = text.replace(f'"{name}"', json.dumps(odd_name))
    return json.loads(text)
