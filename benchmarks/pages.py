"""Runs the commands behind the manual's other figures, and keeps what they print in reports/figures/PAGE.txt."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.table import Row

_ROOT = Path(__file__).parents[1]
_DATA = _ROOT.parent / "shared" / "data"
_RAPTOR = "examples/raptor.py:Raptor"
_FIRMWARE = "pytest scenarios/any/{hover,figure_eight,gust}.yaml scenarios/sprayer/tank_{empty,half,full}.yaml"
_NANOBENCH = "$DATA/flights/nanobench_{circle_slow,figure8_fast,trefoil_slow}.csv"
_ENVELOPES = [
    *(f"omav/{name}.yaml --vary=fan.speed=0..30" for name in ("hover_fan", "roll_60_fan")),
    "omav/hover_offset_mass.yaml --vary=payload.mass=0..3kg",
    "omav/roll_60.yaml --vary=setpoint.0.roll=0..180deg",
    "sprayer/sensor_noise.yaml --vary=actual.rotors.0.strength=0.5..1",
    "any/gust.yaml --policy=x500 --vary=events.0.gust.speed=0..40",
    *(
        f"{scenario} --margin={margin}"
        for scenario in ("omav/hover.yaml", "sprayer/sensor_noise.yaml", "any/hover.yaml --policy=x500")
        for margin in ("delay", "gain")
    ),
]
_SEARCHES = ["sprayer/recovery.yaml", "sprayer/sensor_noise.yaml", "omav/roll_60_fan.yaml"]
_SEARCHES += ["omav/roll_60_offset_mass.yaml", "any/gust.yaml --policy=x500", "any/offset_mass.yaml --policy=x500"]
_STEPPING = """import timeit
from hil.learn.gym import FlightEnv
for name in ("omav", "x500", "sprayer"):
    (env := FlightEnv(name, num_envs=128)).reset(seed=0)
    action = 0 * env.action_space.sample()
    print(name, 128e3 / timeit.timeit(lambda: env.step(action), number=1000), "steps a second")"""


def _trained(vehicle: str, options: str, judge: str) -> str:
    return f"time hil train {vehicle} {options} --out=$OUT/new.onnx --runs=$OUT && {judge}=$OUT/new.onnx"


# $OUT is a scratch folder. A command that names another variable needs what that stands for.
COMMANDS = {
    "autopilots": [f"{_FIRMWARE} --rig=px4  # $HIL_PX4", f"{_FIRMWARE} --rig=ardupilot  # $HIL_ARDUPILOT"],
    "bench": ["pytest tests/bench/test_stopping.py -rP"],
    "controllers": ["time hil tune omav --law=indi"],
    "dpg": [
        *(
            f"time hil train sprayer --method=dpg {options} --out=$OUT/new.onnx --runs=$OUT; set -- $OUT/*/best.onnx; "
            "python -m benchmarks.recoveries $1 && pytest scenarios/sprayer/roll_step.yaml --policy=$1"
            for options in ("--seed=0", "--seed=1", "--reward=squared", "--as-printed")
        ),
        "python -m benchmarks.recoveries pid",
    ],
    "exploring": [
        *(f"hil envelope scenarios/{words}" for words in _ENVELOPES),
        *(f"hil search scenarios/{words} --out=$OUT" for words in _SEARCHES),
    ],
    "gymnasium": [
        f"python -c '{_STEPPING}'",
        "time python examples/train_sb3.py --out=$OUT/ppo.onnx "
        "scenarios/sprayer/{recovery,roll_step,sensor_noise}.yaml",
    ],
    "identify": [
        "for file in $DATA/bench/*.csv; do hil identify rotor $file --no-plot; done",
        "PYTHONPATH=tests python -m identify.intervals",
    ],
    "likeness": [
        "PYTHONPATH=tests python -m likeness.hidden_parameters",
        f"hil identify flight {_NANOBENCH} --vehicle=crazyflie",
        f"cp fixtures/vehicles/crazyflie.yaml $OUT; hil identify flight {_NANOBENCH} --vehicle=$OUT/crazyflie.yaml "
        f"--write=$OUT/crazyflie.yaml > /dev/null; "
        f"for file in {_NANOBENCH}; do hil replay $file --vehicle=$OUT/crazyflie.yaml --policy=pid; done",
    ],
    "papers": ["time hil reproduce --train"],
    "policies": [
        f"pytest scenarios/{words} --policy={_RAPTOR}"
        for words in ("any", "any --vehicle=crazyflie", "sprayer/tank_full.yaml")
    ],
    "simulator": ["pytest tests/oracles tests/sim/test_half_step.py -q -s"],
    "training": [
        *(
            _trained(vehicle, f"--seed={seed}", f"hil reproduce --only={vehicle} --{vehicle}-policy")
            for vehicle in ("omav", "sprayer")
            for seed in range(3)
        ),
        _trained("x500", "--seed=0", f"pytest scenarios/any --baseline={_RAPTOR} --policy"),
    ],
    "verdicts": ["pytest tests/grade/test_statistics.py -rP"],
}


def pages(names: tuple[str, ...] = tuple(COMMANDS)) -> Iterator[Row]:
    """Many of these exit with 1, as their pages say. Any higher status is a command that did not run."""
    known = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    known |= {"DATA": str(_DATA)} if _DATA.is_dir() else {}
    (folder := _ROOT / "reports" / "figures").mkdir(parents=True, exist_ok=True)
    for page in names:
        began, lacking, broken = time.perf_counter(), set(), 0
        with (folder / f"{page}.txt").open("w", encoding="utf-8") as kept:
            for command in COMMANDS[page]:
                if needed := set(re.findall(r"\$([A-Z]\w+)", command)) - {"OUT", *known}:
                    lacking |= needed
                    continue
                print(f"\n$ {command}", file=kept, flush=True)
                with tempfile.TemporaryDirectory() as out:
                    environment = {**known, "OUT": out}
                    done = subprocess.run(["bash", "-c", command], cwd=_ROOT, env=environment, stdout=kept, stderr=kept)
                broken += done.returncode > 1
        said = f"reports/figures/{page}.txt, {time.perf_counter() - began:.0f} s"
        said += f"; some left out for want of {', '.join(sorted(lacking))}" * bool(lacking)
        yield Row(f"The figures of docs/{page}.md", said, "every command runs", not broken)
