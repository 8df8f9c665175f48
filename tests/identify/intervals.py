"""How often the fits' intervals hold the true value. As a program, it gives the table in docs/identify.md."""

from collections import Counter

from hil.identify.pendulum import time_swing
from hil.identify.rotor import fit_rotor
from hil.identify.servo import fit_servo
from identify.synthetic import ROTOR, SERVO, SWEEP, rotor_log, servo_log, swing_log

_PERIOD = 1.5
_MODELS = {
    "rotor": (ROTOR, lambda seed, **errors: fit_rotor(rotor_log(seed, **errors)).estimates),
    "servo": (SERVO, lambda seed, **errors: fit_servo(servo_log(seed, **errors)).estimates),
    "swing": (
        {"period": _PERIOD},
        lambda seed, **errors: {"period": time_swing(*swing_log(seed, _PERIOD, **errors)).period},
    ),
}
_ROWS = {
    "White noise": {"rotor": {}, "servo": {}, "swing": {}},
    "Correlated noise": {"rotor": {"memory": 0.05}, "servo": {"memory": 0.02}, "swing": {"memory": 0.3}},
    "A drifting zero": {"rotor": {"drift": 0.02}},
    "The same, in a one-way sweep": {"rotor": {"drift": 0.02, "throttles": SWEEP[:7]}},
}


def held(model, seeds, **errors):
    """For each parameter: how many intervals held it, and how many were given."""
    (truth, estimates), right, given = _MODELS[model], Counter(), Counter()
    for seed in range(seeds):
        for name, found in estimates(seed, **errors).items():
            if name in truth:
                right[name] += bool(found.low <= truth[name] <= found.high)
                given[name] += 1
    return {name: (right[name], given[name]) for name in truth}


if __name__ == "__main__":
    for title, models in _ROWS.items():
        for model, errors in models.items():
            counts = held(model, 100 if model == "servo" else 200, **errors)
            print(f"{title}, {model}:", ", ".join(f"{name} {a} of {b}" for name, (a, b) in counts.items()), flush=True)
