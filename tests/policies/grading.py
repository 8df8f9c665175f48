"""Grades scenario files in this process, with one worker, where pytest and a report would prove nothing more."""

from helpers import write
from hil.run.harness import Harness
from hil.run.options import Options
from hil.spec.cases import read_cases


def rig_without_wire(folder):
    return str(write(folder, "batch_only.yaml", {"wire_trials": 0}))


def graded(files, **options):
    """Each scenario's entry in the run record, by its id."""
    with Harness(Options(**options), workers=1) as harness:
        cases = [case for file in files for case in read_cases(file, options.get("vehicle"))]
        return {case.id: harness.grade(harness.match(case)) for case in cases}
