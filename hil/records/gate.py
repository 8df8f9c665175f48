"""Whether the stored runs earn a GO for exactly these inputs."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal, NamedTuple

from hil import __version__
from hil.records.differences import still_asks
from hil.records.reading import Entry
from hil.records.run import file_hash

Answer = Literal["GO", "NO-GO", "SIMULATION ONLY"]
_CLOCK_SLACK = timedelta(hours=1)


class Required(NamedTuple):
    """One scenario as it stands today."""

    id: str
    trials: int
    sha256: str
    conditions: str
    policy: str  # these three are hashes
    baseline: str
    vehicle: str
    vehicle_name: str
    expect: Entry


class Terms(NamedTuple):
    required: Mapping[str, Sequence[Required]]  # by rig
    rigs: Mapping[str, Entry]  # their settings today
    max_age: timedelta
    excused: Sequence[str] = ()  # runs
    needs_computer: bool = True
    needs_vehicle_check: bool = True
    is_code: bool = False
    unfit: Mapping[str, list[str]] = {}  # scenarios that are left out, by reason
    test_files: Mapping[str, str | None] = {}  # the hashes of the Python tests among the scenarios, by id
    behaviours: Mapping[str, str] = {}  # the policy's hash today, by that of its behaviour


class Decision(NamedTuple):
    answer: Answer
    reasons: list[str]  # for NO-GO
    needed: list[str]  # beyond simulation
    grounds: list[str]
    notes: list[str]


Sighting = tuple[Entry, Entry]  # a run, and a scenario in it


def _other_inputs(wanted: Required, run: Entry, flown: Entry, rig: Entry | None) -> list[str]:
    differing = {
        "policy": flown["policy"]["sha256"] != wanted.policy,
        "vehicle file": flown["vehicle"]["sha256"] != wanted.vehicle,
        "baseline": flown["baseline"]["sha256"] != wanted.baseline,
        "scenario file": flown["sha256"] != wanted.sha256 and flown["vehicle"]["sha256"] == wanted.vehicle,
        "rig file": rig is not None
        and any(run["rig"].get(key) != value for key, value in rig.items() if key != "clock"),
        "version of hil": run["hil"] != __version__,
    }
    return [what for what, differs in differing.items() if differs]


def _is_fresh(run: Entry, terms: Terms, now: datetime) -> bool:
    return bool(-_CLOCK_SLACK <= now - datetime.fromisoformat(run["started"]) <= terms.max_age)


def _same_question(wanted: Required, flown: Entry) -> bool:
    """Whether what it missed is still asked, so that no relabelling, other limit or other baseline buries that."""

    def asked(kind: str, expectation: Entry | None) -> bool:
        if kind not in ("max", "min", "vs_baseline") or not expectation:
            return True
        same_baseline = kind != "vs_baseline" or flown["baseline"]["sha256"] == wanted.baseline
        return same_baseline and still_asks(wanted.expect, expectation, kind)

    same_flights = flown["policy"]["sha256"] == wanted.policy and flown["conditions"] == wanted.conditions
    return same_flights and any(asked(**missed) for missed in flown["open"])


def _python_tests(everything: Sequence[Required], seen: Sequence[Sighting], terms: Terms) -> list[Required]:
    """Scenarios that only a test can make, as they last flew. Nothing can say what they would be today."""
    inputs = {(wanted.policy, wanted.vehicle) for wanted in everything}
    latest = {
        flown["id"]: flown
        for _, flown in seen
        if "::" in flown["id"] and (flown["policy"]["sha256"], flown["vehicle"]["sha256"]) in inputs
    }
    return [
        Required._make(
            [flown[key] for key in ("id", "trials", "sha256", "conditions")]
            + [flown[part]["sha256"] for part in ("policy", "baseline", "vehicle")]
            + [flown["vehicle"]["name"], flown["expect"]]
        )
        for flown in latest.values()
        if os.path.exists(flown["file"]) or flown["id"].partition("::")[0] in terms.test_files
    ]


def _by(key: str, seen: Sequence[Sighting]) -> Mapping[str, list[Sighting]]:
    groups = defaultdict(list)
    for run, flown in seen:
        groups[flown[key]].append((run, flown))
    return groups


def _failures(binding: Sequence[Required], failed: Sequence[Sighting], to: Decision) -> set[str]:
    """Returns the ids of the scenarios in which one stands."""
    alike, standing, counted = _by("conditions", failed), set(), set()
    for wanted in binding:
        if found := [(run, flown) for run, flown in alike[wanted.conditions] if _same_question(wanted, flown)]:
            (run, flown), more = found[-1], f", and in {len(found) - 1} earlier" * (len(found) > 1)
            missed = ", ".join(flown["missed"])
            to.reasons.append(f"{wanted.id}: failed on {run['rig']['name']} ({missed}) in run {run['run']}{more}")
            standing.add(wanted.id)
            counted |= {(run["run"], flown["id"]) for run, flown in found}
    cleared = (flown for run, flown in failed if (run["run"], flown["id"]) not in counted)
    if elsewhere := ", ".join(sorted({f"{flown['id']} ({', '.join(flown['missed'])})" for flown in cleared})):
        to.notes.append(f"It has failed scenarios outside this set, or whose flights or limits changed: {elsewhere}.")
    return standing


def _is_unchanged(test: Entry, terms: Terms) -> bool:
    """pytest names a file from its own root, which need not be this folder."""
    return test["sha256"] in (file_hash(Path(test["file"])), *terms.test_files.values())


def _failed_tests(
    runs: Sequence[Entry], relied_on: Collection[str], policies: set[str], terms: Terms, to: Decision
) -> None:
    """A Python test's own assertions. Leaving the test out of a later run must not bury them."""
    cleared = set()
    for run in runs:
        flown = {scenario["policy"]["sha256"] for scenario in run["scenarios"]}
        for error in (error for error in run["errors"] if error["verdict"] == "fail"):
            test = error.get("test")
            unchanged = test and flown & policies and _is_unchanged(test, terms)
            if unchanged or run["run"] in relied_on:
                to.reasons.append(f"run {run['run']}: {error['message']}")
            elif flown & policies or not flown:
                cleared.add(error["message"])
    if cleared:
        which = ", ".join(sorted(cleared))
        to.notes.append(f"Tests have failed that have since changed, or whose run names no policy: {which}.")


def _doubt(wanted: Required, seen: Sequence[Sighting], passed_trials: int) -> str:
    """Trying seeds until one passes would pass any policy that sits near a limit."""
    for run, flown in seen:
        if flown["verdict"] == "inconclusive" and _same_question(wanted, flown) and flown["trials"] >= passed_trials:
            where = f"on {run['rig']['name']} in run {run['run']}"
            return f"inconclusive {where}: it now takes over {flown['trials']} trials"
    return ""


def _outcome(run: Entry, flown: Entry) -> str:
    return f"{flown['verdict'].replace('_', ' ')} on {run['rig']['name']} in run {run['run']}"


def _unsettled(test: Required, seen: Sequence[Sighting]) -> str:
    """Why a Python test's scenario that has flown with this policy does not count as passed."""
    own = [
        (run, flown)
        for run, flown in seen
        if (flown["policy"]["sha256"], flown["sha256"]) == (test.policy, test.sha256)
    ]
    passes = [flown["trials"] for _, flown in own if flown["verdict"] == "pass"]
    return _doubt(test, seen, max(passes)) if passes else _outcome(*own[-1])


def _evidence(wanted: Required, rig: str, seen: Sequence[Sighting], terms: Terms, now: datetime) -> Entry | str:
    """The run that shows a pass, or why there is none."""
    seen = [(run, flown) for run, flown in seen if run["rig"]["name"] == rig]
    if not seen:
        return f"never flown on {rig}"
    matching = [(run, flown) for run, flown in seen if not _other_inputs(wanted, run, flown, terms.rigs[rig])]
    if not matching:
        nearest = min((_other_inputs(wanted, run, flown, terms.rigs[rig]) for run, flown in seen), key=len)
        return f"flown on {rig} only with another {' and '.join(nearest)}"
    passes = [(run, flown) for run, flown in matching if flown["verdict"] == "pass"]
    if not passes:
        return _outcome(*matching[-1])
    passes = [(run, flown) for run, flown in passes if _is_fresh(run, terms, now)]
    if not passes:
        return f"its pass on {rig} is too old, or dated in the future"
    run, flown = max(reversed(passes), key=lambda sighting: sighting[1]["trials"])
    least = min(wanted.trials, run["rig"].get("trials") or wanted.trials) if flown["all_wired"] else wanted.trials
    if flown["trials"] < least:
        return f"passed on {rig} with only {flown['trials']} of its {least} trials"
    return _doubt(wanted, seen, flown["trials"]) or run


def _grouped(problems: Mapping[str, list[str]]) -> Iterator[str]:
    for problem, names in problems.items():
        yield f"{', '.join(names[:3])}{f' and {len(names) - 3} more' * (len(names) > 3)}: {problem}"


def _beyond_simulation(
    everything: Sequence[Required],
    runs: Sequence[Entry],
    seen: Sequence[Sighting],
    terms: Terms,
    now: datetime,
    to: Decision,
) -> None:
    for name, vehicle in {(wanted.vehicle_name, wanted.vehicle): None for wanted in everything}:
        on_it = {wanted.id: wanted for wanted in everything if wanted.vehicle == vehicle}
        real = [
            run
            for run, flown in seen
            if flown["on_real_computer"] and flown["verdict"] == "pass" and _is_fresh(run, terms, now)
            if flown["id"] in on_it and not _other_inputs(on_it[flown["id"]], run, flown, None)
        ]
        if real:
            to.grounds.append(
                f"it flew {name} on the wall clock, on the real flight computer, in run {real[-1]['run']}"
            )
        elif terms.needs_computer:
            to.needed.append(f"a wall-clock run of {name} on the real flight computer: pytest --rig=serial")
        else:
            to.notes.append(f"Waived: it has not flown {name} on the real flight computer.")
        checks = [
            (run, fit)
            for run in runs
            for fit in run["fits"]
            if fit["vehicle"]["sha256"] == vehicle and not run["rig"]["emulated"]
        ]
        to.reasons.extend(
            f"{fit['id']}: the vehicle file failed its check in run {run['run']}"
            for run, fit in checks
            if fit["verdict"] == "fail"
        )
        if passed := [(run, fit) for run, fit in checks if fit["verdict"] == "pass" and "C_T" not in fit["unchecked"]]:
            run, fit = passed[-1]
            but = f", which left out {', '.join(fit['unchecked'])}" * bool(fit["unchecked"])
            to.grounds.append(f"the file of {name} matched real measurements in run {run['run']}{but}")
        elif terms.needs_vehicle_check:
            to.needed.append(f"a check of the file of {name} against real data: pytest --rig=bench, on a real stand")
        else:
            to.notes.append(f"Waived: the file of {name} has not been checked against real data.")


def _passes_on(
    rig: str, by_id: Mapping[str, list[Sighting]], failed: set[str], terms: Terms, now: datetime, to: Decision
) -> Collection[str]:
    """Returns the runs that show them."""
    required, problems, shown = terms.required[rig], defaultdict(list), {}
    for wanted in required:
        if isinstance(found := _evidence(wanted, rig, by_id[wanted.id], terms, now), dict):
            shown[found["run"]] = found
        elif wanted.id not in failed:  # or that is among the reasons already
            problems[found].append(wanted.id)
    to.reasons.extend(_grouped(problems))
    to.reasons.extend([f"no scenario in the set fits this policy and vehicle on {rig}"] * (not required))
    for name, run in shown.items():
        to.reasons.extend(f"run {name}: {fit['id']} did not pass" for fit in run["fits"] if fit["verdict"] != "pass")
        if (run["night"] or {}).get("regressions"):
            to.notes.append(f"Run {name} is within its limits, but worse than the accepted reference.")
    if shown and not (problems or failed):
        emulated = " (EMULATED)" * any(run["rig"]["emulated"] for run in shown.values())
        which = f"all {len(required)} scenarios" if len(required) > 1 else "its one scenario"
        to.grounds.append(f"{which} passed on {rig}{emulated}, in run {', '.join(shown)}")
    return shown


def _under_todays_hash(run: Entry, terms: Terms) -> Entry:
    """A new name in the manifest, or another vehicle or example, must not bury what the policy did."""

    def known(flown: Entry) -> Entry:
        today = terms.behaviours.get(flown["behaviour"])
        return {**flown, "policy": {**flown["policy"], "sha256": today}} if today else flown

    return {**run, "scenarios": [known(flown) for flown in run["scenarios"]]}


def decide(history: Sequence[Entry], terms: Terms, now: datetime | None = None) -> Decision:
    now, to = now or datetime.now(UTC), Decision("NO-GO", [], [], [], [])
    runs = [run for run in history if run["run"] not in terms.excused]
    to.notes.extend(f"Excused: run {name} was not looked at." for name in terms.excused)
    to.reasons.extend(f"run {run['run']} could hide a failure: {run['damage']}" for run in runs if "damage" in run)
    runs = [_under_todays_hash(run, terms) for run in runs if "damage" not in run]
    everything = list({wanted.id: wanted for required in terms.required.values() for wanted in required}.values())
    policies = {wanted.policy for wanted in everything}
    seen = [(run, flown) for run in runs for flown in run["scenarios"]]
    by_id, tests = _by("id", seen), _python_tests(everything, seen, terms)

    misses = [
        (run, flown) for run, flown in seen if flown["verdict"] == "fail" and flown["policy"]["sha256"] in policies
    ]
    failed = _failures([*everything, *tests], misses, to)
    doubts = ((test.id, _unsettled(test, by_id[test.id])) for test in tests if test.id not in failed)
    to.reasons.extend(f"{name}: {doubt}" for name, doubt in doubts if doubt)
    relied_on = {run for rig in terms.required for run in _passes_on(rig, by_id, failed, terms, now, to)}
    _failed_tests(runs, relied_on, policies, terms, to)
    _beyond_simulation(everything, runs, seen, terms, now, to)
    to.needed.extend(["an export to ONNX or .pt2: Python can load files that its hash does not cover"] * terms.is_code)

    unseen = sorted(set(terms.test_files) - {test.id.partition("::")[0] for test in tests})
    left_out = {
        **terms.unfit,
        **({"Python tests with no scenario on record for this policy": unseen} if unseen else {}),
    }
    to.notes.extend(f"Not required of it: {text}." for text in _grouped(left_out))
    for run in runs:
        broken = {find["scenario"] for find in run["finds"] if find["policy"]["sha256"] in policies}
        to.notes.extend(f"A search found a way to make it fail {name}: see run {run['run']}." for name in broken)
    return to._replace(answer="NO-GO" if to.reasons else "SIMULATION ONLY" if to.needed else "GO")
