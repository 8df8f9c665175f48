"""Whether the stored runs earn a GO for exactly these inputs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from hil import __version__
from hil.records.differences import still_asks
from hil.records.reading import Entry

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


def _python_tests(everything: Sequence[Required], seen: Sequence[Sighting]) -> list[Required]:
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
        if os.path.exists(flown["file"])
    ]


def _failures(wanted: Required, sightings: Sequence[Sighting]) -> Iterator[str]:
    failed = [(run, flown) for run, flown in sightings if flown["verdict"] == "fail" and _same_question(wanted, flown)]
    if failed:
        run, flown = failed[-1]
        more = f", and in {len(failed) - 1} earlier" * (len(failed) > 1)
        yield f"{wanted.id}: failed on {run['rig']['name']} ({', '.join(flown['missed'])}) in run {run['run']}{more}"


def _evidence(wanted: Required, rig: str, seen: Sequence[Sighting], terms: Terms, now: datetime) -> Entry | str:
    """The run that shows a pass, or why there is none."""
    seen = [(run, flown) for run, flown in seen if run["rig"]["name"] == rig and flown["id"] == wanted.id]
    if not seen:
        return f"never flown on {rig}"
    matching = [(run, flown) for run, flown in seen if not _other_inputs(wanted, run, flown, terms.rigs[rig])]
    if not matching:
        nearest = min((_other_inputs(wanted, run, flown, terms.rigs[rig]) for run, flown in seen), key=len)
        return f"flown on {rig} only with another {' and '.join(nearest)}"
    passes = [(run, flown) for run, flown in matching if flown["verdict"] == "pass"]
    if not passes:
        return f"{matching[-1][1]['verdict'].replace('_', ' ')} on {rig} in run {matching[-1][0]['run']}"
    passes = [(run, flown) for run, flown in passes if _is_fresh(run, terms, now)]
    if not passes:
        return f"its pass on {rig} is too old, or dated in the future"
    run, flown = max(reversed(passes), key=lambda sighting: sighting[1]["trials"])
    least = min(wanted.trials, run["rig"].get("trials") or wanted.trials) if flown["all_wired"] else wanted.trials
    if flown["trials"] < least:
        return f"passed on {rig} with only {flown['trials']} of its {least} trials"
    # Trying seeds until one passes would pass any policy that sits near a limit.
    for other, unsure in seen:
        if (
            unsure["verdict"] == "inconclusive"
            and _same_question(wanted, unsure)
            and unsure["trials"] >= flown["trials"]
        ):
            return f"inconclusive on {rig} in run {other['run']}: it now takes over {unsure['trials']} trials"
    return run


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
        real = [
            run
            for run, flown in seen
            if flown["on_real_computer"] and flown["verdict"] == "pass" and _is_fresh(run, terms, now)
            if any(
                flown["id"] == w.id and w.vehicle == vehicle and not _other_inputs(w, run, flown, None)
                for w in everything
            )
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


def decide(history: Sequence[Entry], terms: Terms, now: datetime | None = None) -> Decision:
    now, to = now or datetime.now(UTC), Decision("NO-GO", [], [], [], [])
    runs = [run for run in history if run["run"] not in terms.excused]
    to.notes.extend(f"Excused: run {name} was not looked at." for name in terms.excused)
    to.reasons.extend(f"run {run['run']} could hide a failure: {run['damage']}" for run in runs if "damage" in run)
    runs = [run for run in runs if "damage" not in run]
    everything = list({wanted.id: wanted for required in terms.required.values() for wanted in required}.values())
    policies = {wanted.policy for wanted in everything}
    seen = [(run, flown) for run in runs for flown in run["scenarios"]]
    failed = [
        (run, flown) for run, flown in seen if flown["verdict"] == "fail" and flown["policy"]["sha256"] in policies
    ]
    binding = [*everything, *_python_tests(everything, seen)]
    to.reasons.extend(reason for wanted in binding for reason in _failures(wanted, failed))
    to.notes.extend(f"Not required of it: {text}." for text in _grouped(terms.unfit))
    elsewhere = {flown["id"] for _, flown in failed if not any(_same_question(w, flown) for w in binding)}
    if elsewhere:
        to.notes.append(f"It has failed scenarios outside this set, or since changed: {', '.join(sorted(elsewhere))}.")
    for run in runs:
        broken = {find["scenario"] for find in run["finds"] if find["policy"]["sha256"] in policies}
        to.notes.extend(f"A search found a way to make it fail {name}: see run {run['run']}." for name in broken)
    for rig, required in terms.required.items():
        problems: dict[str, list[str]] = {}
        shown: dict[str, Entry] = {}
        for wanted in required:
            if isinstance(found := _evidence(wanted, rig, seen, terms, now), dict):
                shown[found["run"]] = found
            elif not found.startswith("fail "):  # which is among the reasons already
                problems.setdefault(found, []).append(wanted.id)
        to.reasons.extend(_grouped(problems))
        to.reasons.extend([f"no scenario in the set fits this policy and vehicle on {rig}"] * (not required))
        for name, run in shown.items():
            to.reasons.extend(
                f"run {name}: {error['message']}" for error in run["errors"] if error["verdict"] == "fail"
            )
            to.reasons.extend(
                f"run {name}: {fit['id']} did not pass" for fit in run["fits"] if fit["verdict"] != "pass"
            )
            if (run["night"] or {}).get("regressions"):
                to.notes.append(f"Run {name} is within its limits, but worse than the accepted reference.")
        if shown and not to.reasons:
            emulated = " (EMULATED)" * any(run["rig"]["emulated"] for run in shown.values())
            to.grounds.append(f"all {len(required)} scenarios passed on {rig}{emulated}, in run {', '.join(shown)}")
    _beyond_simulation(everything, runs, seen, terms, now, to)
    to.needed.extend(["an export to ONNX or .pt2: Python can load files that its hash does not cover"] * terms.is_code)
    return to._replace(answer="NO-GO" if to.reasons else "SIMULATION ONLY" if to.needed else "GO")
