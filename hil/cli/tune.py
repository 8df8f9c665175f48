"""`hil tune`."""

import itertools
import json
import shlex
import sys

from hil.learn.recipes import read_recipe
from hil.learn.search import Found, NoTuning
from hil.learn.tuning import LAWS, knobs_of, tune
from hil.spec.errors import InputError, suggestion


def tune_baseline(name: str, law: str, seed: int, generations: int, episodes: int, as_json: bool) -> int:
    if law not in LAWS:
        raise InputError(f"--law={law} cannot be tuned. {suggestion(law, LAWS)}")
    recipe, done = read_recipe(name), itertools.count(1)

    def progress(best: Found | None) -> None:
        state = f"error {best.cost:.5f}" if best else "nothing within the limits yet"
        print(f"Generation {next(done)} of {generations}: {state}", file=sys.stderr, flush=True)

    try:
        found = tune(recipe, law, seed, generations, episodes=episodes, progress=progress)
    except NoTuning as error:
        print(f"{name}: {error}. Try more --generations.", file=sys.stderr)
        return 1
    # All of the law's gains, since one left out would be derived afresh instead of being the one that flew.
    gains = {knob.gain: getattr(found.gains, knob.gain) for knob in knobs_of(law, attitude_only=False)}
    options = {"law": law, "seed": seed, "generations": generations, "episodes": episodes}
    command = shlex.join(["hil", "tune", name, *(f"--{option}={value}" for option, value in options.items())])
    if as_json:
        controller = {"type": law, **gains}
        print(json.dumps({"command": command, "controller": controller, "error": found.cost, "limits": found.limits}))
        return 0
    print(f"controllers:\n  {law}_tuned:   # {command}\n    type: {law}")
    for gain, value in gains.items():
        print(f"    {gain}: {json.dumps(value)}")
    used = ", ".join(f"{limit} {share:.0%}" for limit, share in found.limits.items())
    print(f"Error {found.cost:.5f} (geometric mean, m and rad). Of each limit, it uses: {used}.", file=sys.stderr)
    return 0
