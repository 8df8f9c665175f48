"""A row of the table in docs/dpg.md: `python -m benchmarks.recoveries POLICY.onnx`, or a controller's name."""

import sys
from pathlib import Path

import numpy as np

from hil.api import Lab, trials_frame
from hil.control.networks import onnx_session, weights_hash
from hil.learn.recipes import read_recipe
from hil.learn.recovery import final_errors


def on_the_papers_plant(policy: Path) -> None:
    recipe, model = read_recipe("sprayer"), onnx_session(policy, weights_hash(policy))

    def actor(observation):
        return model.run(None, {model.get_inputs()[0].name: observation.numpy()})[0]

    for starts in (final_errors(recipe, actor), final_errors(recipe, actor, count=2000, seed=1)):
        errors = np.degrees(starts)
        within = f"{np.sum(errors < 2)} within 2°, {np.sum(errors < 1)} within 1°"
        print(f"On the paper's plant, of {len(errors)}: {within}; median {np.median(errors):.2f}°")


def in_the_harness(policy: str) -> None:
    with Lab(policy=policy) as lab:
        for band in ("2 deg", "1 deg"):
            result = lab.grade("scenarios/sprayer/recovery.yaml", expect={"attitude_recovery_time": {"within": band}})
            trials = trials_frame({"scenarios": [result]})
            timely = trials.query("side == 'policy' and metric == 'attitude_recovery_time' and value <= 8")
            print(f"In the harness, of {result['trials']}: {len(timely)} within {band}; {result['crashes']} crashes")


if __name__ == "__main__":
    if (file := Path(sys.argv[1])).is_file():
        on_the_papers_plant(file)
    in_the_harness(sys.argv[1])
