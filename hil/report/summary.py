"""What the terminal, the page and the Markdown all say about a run."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from hil.grade.outcome import overall
from hil.grade.statistics import ratio_text
from hil.report.text import visible
from hil.spec.units import display

Entry = dict[str, Any]

LABELS = {"pass": "PASS", "fail": "FAIL", "inconclusive": "INCONCLUSIVE", "rig_error": "RIG ERROR"}
ADVICE = {
    "pass": "Every limit held on this rig. Whether that is enough to fly is for hil gate to say.",
    "fail": "Do not fly. What failed is listed below.",
    "inconclusive": "Do not fly on this run. It does not show that the limits hold.",
    "rig_error": "Do not fly on this run. The rig or the input was at fault, which says nothing of the policy.",
}
_HASH_SHOWN = 12
_KIND_NOTES = {"classical": " (classical)", "onboard": " (on the flight computer)"}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def controller_label(controller: Entry) -> str:
    return str(controller["name"]) + _KIND_NOTES.get(controller["kind"], "")


def rig_label(rig: Entry) -> str:
    return str(rig["name"]) + " (EMULATED)" * rig["emulated"]


def pairing(scenario: Entry) -> str:
    policy, baseline = (controller_label(scenario[side]) for side in ("policy", "baseline"))
    return f"{scenario['vehicle']['name']}: {policy} against {baseline}"


def _logs(run: Entry) -> list[Entry]:
    """The recorded flights that the run graded, if it is of such."""
    return [log for scenario in run["scenarios"] for side in scenario.get("logs", {}).values() for log in side]


def advice(run: Entry) -> str:
    if run["verdict"] == "pass" and _logs(run):
        return "Every limit held in these logs. hil gate does not count them: a log does not prove which policy flew."
    return ADVICE[run["verdict"]]


def circumstances(run: Entry) -> dict[str, str]:
    commit = run["commit"] and run["commit"][:_HASH_SHOWN] + " with changes" * run["commit"].endswith("dirty")
    started = run["started"].replace("T", " ").replace("+00:00", " UTC")
    seed = "" if _logs(run) else str(run["seed"])
    facts = {"Rig": rig_label(run["rig"]), "started": started, "seed": seed, "commit": commit}
    return {label: value for label, value in facts.items() if value}


class Identity(NamedTuple):
    name: str
    hash: str


class Tested(NamedTuple):
    parts: tuple[Identity, ...]  # policy, vehicle, baseline
    passed: int
    scenarios: int


def tested(run: Entry) -> list[Tested]:
    verdicts: dict[tuple[Identity, ...], list[str]] = {}
    for scenario in run["scenarios"]:
        names = {"policy": controller_label(scenario["policy"])}
        parts = tuple(
            Identity(names.get(part, scenario[part]["name"]), scenario[part]["sha256"][:_HASH_SHOWN])
            for part in ("policy", "vehicle", "baseline")
        )
        verdicts.setdefault(parts, []).append(scenario["verdict"])
    return [Tested(parts, found.count("pass"), len(found)) for parts, found in verdicts.items()]


def missed(run: Entry) -> list[Entry]:
    """The fits and scenarios that did not pass, failures first."""
    entries = (entry for entry in (*run["fits"], *run["scenarios"]) if entry["verdict"] != "pass")
    return sorted(entries, key=lambda entry: entry["verdict"] != "fail")


def verdict_of_checks(checks: Iterable[Entry]) -> str:
    """Empty if there are none."""
    verdicts = [check["verdict"] for check in checks]
    return overall(verdicts) if verdicts else ""


class Row(NamedTuple):
    metric: str
    policy: str
    baseline: str
    ratio: str
    limits: str
    verdict: str  # empty for a metric that is only reported


def metric_rows(scenario: Entry) -> list[Row]:
    rows = []
    for name, metric in scenario["metrics"].items():
        timed, kind = "limit" in metric, metric["kind"]
        written = {"max": metric["limit"], "timing": True} if timed else scenario["inputs"]["expect"].get(name, {})
        limits = [
            f"{sign} {display(written[key], kind)}" for key, sign in (("min", "≥"), ("max", "≤")) if key in written
        ]
        limits += [f"≤ {written['vs_baseline']:g}×"] if "vs_baseline" in written else []
        verdict = verdict_of_checks(c for c in scenario["checks"] if c["name"] == name and c["kind"] in written)
        policy, baseline = (
            "-" if metric[side] is None else display(metric[side], kind) for side in ("policy", "baseline")
        )
        ratio = "-" if metric["ratio"] is None else ratio_text(metric["ratio"], *(metric["interval"] or (None, None)))
        ratio = "tie" if metric["tie"] else ratio
        rows.append(Row(name, policy, baseline, ratio, ", ".join(limits), verdict))
    return rows


def mean_rows(scenario: Entry) -> list[Row]:
    """Without timing, which is no mean, and without metrics that neither side has."""
    rows = (row for row in metric_rows(scenario) if "limit" not in scenario["metrics"][row.metric])
    return [row for row in rows if (row.policy, row.baseline) != ("-", "-")]


def twin_rows(scenario: Entry) -> list[tuple[str, ...]]:
    """Each metric for the policy, real and then simulated, and the same for the baseline."""

    def cells(name: str, simulated: Entry) -> Iterator[str]:
        real = scenario["metrics"][name]
        for value in (means[side] for side in ("policy", "baseline") for means in (real, simulated)):
            yield "-" if value is None else display(value, real["kind"])

    twin = scenario["twin"]["metrics"] if scenario["twin"] else {}
    return [(name, *cells(name, means)) for name, means in twin.items() if name in scenario["metrics"]]


def fit_rows(fit: Entry) -> list[tuple[str, ...]]:
    """Each value, what was measured, what the vehicle file says, and the verdict."""

    def number(value: float | None) -> str:
        return "-" if value is None else f"{value:.4g}"

    rows: list[tuple[str, ...]] = []
    for name, value in fit["values"].items():
        interval = f"[{', '.join(map(number, value['interval']))}]" if value["interval"] else ""
        verdict = verdict_of_checks(check for check in fit["checks"] if check["name"] == name)
        cells = number(value["measured"]), number(value["expected"]), interval, value["unit"]
        rows.append((name, *cells, verdict))
    return rows


def open_checks(scenario: Entry) -> list[Entry]:
    """Those that did not pass, without the echoes of a crash or of the batch."""
    checks = [check for check in scenario["checks"] if check["verdict"] != "pass"]
    checks = [check for check in checks if check["kind"] == "crash" or not check["measured"].endswith(": crashed")]

    def claim(check: Entry) -> tuple[str, ...]:
        return check["name"], check["kind"], check["verdict"]

    in_batch = {claim(check) for check in checks if check["source"] == "batch" and check["kind"] != "rig"}
    return [check for check in checks if check["source"] == "batch" or claim(check) not in in_batch]


def _subject(check: Entry) -> str:
    return str(check["name"]) + " over the wire" * (check["source"] == "wire")


class CheckRow(NamedTuple):
    subject: str
    limit: str
    measured: str
    margin: float | None
    verdict: str
    place: str
    worst: str  # which trial, if it did not pass
    again: str


def margin_text(margin: float) -> str:
    return f"{100 * margin:+,.{int(abs(margin) < 0.1)}f} %"


def _worst_trial(check: Entry) -> str:
    varied = ", ".join(f"{path} = {value}" for path, value in check["varied"].items())
    return f"trial {check['trial']}" + f" ({varied})" * bool(varied)


def check_rows(checks: Iterable[Entry]) -> list[CheckRow]:
    """Where many flights were each held to one limit, the one with the least margin stands for its verdict."""
    alike: dict[tuple[str, ...], list[Entry]] = {}
    for check in checks:
        alike.setdefault((_subject(check), check["limit"], check["verdict"]), []).append(check)
    rows = []
    for (subject, limit, verdict), group in alike.items():
        check = min(group, key=lambda one: one["margin"] or 0.0)
        measured = check["measured"] + f" (one of {len(group)} such flights)" * (len(group) > 1)
        worst, again = (_worst_trial(check), check["again"]) if "again" in check else ("", "")
        rows.append(CheckRow(subject, limit, measured, check["margin"], verdict, check["place"], worst, again))
    return rows


def failure_text(scenario: Entry) -> str:
    """Reads like an assertion: where, what was wanted, what was measured, and how to see it again."""
    blocks = []
    for check in open_checks(scenario):
        lines = [f"{check['place']}: {LABELS[check['verdict']]}: {_subject(check)}"]
        lines += [f"    limit      {check['limit']}", f"    measured   {check['measured']}"]
        if "again" in check:
            lines += [f"    worst      {_worst_trial(check)}", f"    fly again  {check['again']}"]
        blocks.append("\n".join(lines))
    if advice := scenario.get("diagnosis"):
        blocks.append("\n    ".join(advice))
    return visible("\n\n".join(blocks))


def headline(run: Entry) -> str:
    scenarios = run["scenarios"]
    fits = [f"{fit['kind']} check: {LABELS[fit['verdict']].lower()}" for fit in run["fits"]]
    besides = fits + ["a search found a failure"] * any(search["find"] for search in run["searches"])
    besides += [counted(len(run["errors"]), "error")] * bool(run["errors"])
    if not scenarios:
        return ", ".join(["nothing flew", *besides])
    counts = {verdict: sum(s["verdict"] == verdict for s in scenarios) for verdict in LABELS}
    others = [f"{count} {LABELS[verdict].lower()}" for verdict, count in counts.items() if count and verdict != "pass"]
    return ", ".join([f"{counts['pass']} of {counted(len(scenarios), 'scenario')} passed", *others, *besides])


def spoiled_flights(scenario: Entry) -> list[str]:
    return [
        f"trial {flight['trial']} of the {flight['side']}, at {spoiled['at']:.2f} s: {spoiled['cause']}"
        for flight in scenario["wire"]
        if (spoiled := flight["spoiled"])
    ]


def noted_flights(scenario: Entry) -> list[Entry]:
    """Flights over the wire that left messages or files, those that went wrong first."""
    noted = (flight for flight in scenario["wire"] if flight["messages"] or flight["files"])
    return sorted(noted, key=lambda flight: flight["ending"] == "completed" and not flight["spoiled"])


def reported_text(flight: Entry) -> str:
    return ", ".join(
        f"{key} {value[:12] if key.endswith('sha256') else value}" for key, value in flight["reported"].items() if value
    )


def _far_end(rig: Entry, transport: str) -> str:
    attached = rig["computer"]["port"] not in ("auto", "pty", "tcp")
    who = (
        "autopilot firmware"
        if rig.get("firmware")
        else "the flight computer"
        if attached
        else "a flight computer process"
    )
    hardware = (attached or transport == "serial port" or rig.get("bench")) and not rig["emulated"]
    return f"{who}, over a {transport} link." + " No hardware took part." * (not hardware)


def _sources(run: Entry) -> list[str]:
    """Where the figures come from."""
    scenarios, rig = run["scenarios"], run["rig"]
    wire = [flight for scenario in scenarios for flight in scenario["wire"] if not flight["spoiled"]]
    wired = [s for s in scenarios if any(m["source"] == "wire" and "limit" not in m for m in s["metrics"].values())]
    said = []
    if logs := _logs(run):
        said += [f"{log['file']}: {log['notes']}" for log in logs]
        said += ["One flight gives no confidence about the next."] * any(s["trials"] == 1 for s in scenarios)
    elif wire and rig.get("vicon"):
        said.append(f"Figures come from motion capture of {counted(len(wire), 'flight')}, policy and baseline in turn.")
    elif wire:
        source = "Figures come from the simulator's batch"
        if wired:
            source = "The policy's figures come from its flights over the wire"
            source += f" in {counted(len(wired), 'scenario')}, and otherwise from the batch" * (wired != scenarios)
        pace = "on the wall clock" if rig["clock"] == "wall" else "in lockstep"
        text = f"{source}. {counted(len(wire), 'trial')}{' also' * (not wired)} flew {pace} with "
        said.append(text + _far_end(rig, wire[0]["transport"]))
    elif any(scenario["trials"] for scenario in scenarios):
        said.append("Figures come from the simulator's batch. No trial flew to its end over the wire.")
    if any("measured_rotor" in scenario for scenario in scenarios):
        said.append("One rotor was on the stand in the wire flights, and the batch flew with the rotor as measured.")
    if delays := [s["policy"]["added_delay"] for s in scenarios if s["policy"]["added_delay"]]:
        longest = display(max(delays), "time")
        said.append(f"The batch flew with the measured link and computing time added: up to {longest}.")
    for scenario in scenarios:
        said += [f"{scenario['id']}: the rig spoiled {text}." for text in spoiled_flights(scenario)[:3]]
    return said


def warnings(run: Entry) -> list[str]:
    """What nobody may overlook, whatever the verdict."""
    said = []
    if not run["complete"]:
        left = f", with {counted(len(run['not_flown']), 'test')} not finished" if run["not_flown"] else ""
        said.append(f"INCOMPLETE: the run stopped early{left}.")
    said += [
        f"DAMAGED: {log['file']}: {log['damage']}. Only its intact part is read." for log in _logs(run) if log["damage"]
    ]
    if run["rig"]["emulated"]:
        said.append("EMULATED: a program stood in for a device, so this run is no evidence about hardware.")
    return said


def notes(run: Entry) -> list[str]:
    return [*map(visible, warnings(run) + grounds(run))]


def grounds(run: Entry) -> list[str]:
    """What the verdict rests on, and what it leaves out."""
    scenarios, said = run["scenarios"], []
    if unfit := run["unfit"]:
        name, reason = next(iter(unfit.items()))
        said.append(f"{counted(len(unfit), 'scenario')} deselected as not fitting, such as {name}: {reason}.")
    if classical := [s["policy"]["name"] for s in scenarios if s["policy"]["kind"] == "classical"]:
        said.append(
            f"In {counted(len(classical), 'scenario')} the candidate is a classical controller "
            f"({', '.join(sorted(set(classical)))}), not a learned policy. Grade yours with --policy."
        )
    said += sorted({f"{s['vehicle']['name']}: {s['vehicle']['note']}" for s in scenarios if s["vehicle"]["note"]})
    said += _sources(run)
    if clean := [s for s in scenarios if s["verdict"] == "pass" and s["crash_rate_below"]]:
        fewest = min(clean, key=lambda scenario: scenario["trials"])
        said.append(
            f"{counted(fewest['trials'], 'clean trial')} bound a scenario's failure rate only below "
            f"{100 * fewest['crash_rate_below']:.2g} % (95 % confidence). Rarer failures go unseen."
        )
    return said
