"""What the terminal and the page both say about a run."""

from typing import Any, NamedTuple

from hil.grade.checks import ratio_text
from hil.grade.outcome import overall
from hil.spec.units import display

Entry = dict[str, Any]

LABELS = {"pass": "PASS", "fail": "FAIL", "inconclusive": "INCONCLUSIVE", "rig_error": "RIG ERROR"}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def controller_label(controller: Entry) -> str:
    return str(controller["name"]) + " (classical)" * (controller["kind"] == "classical")


def pairing(scenario: Entry) -> str:
    policy, baseline = (controller_label(scenario[side]) for side in ("policy", "baseline"))
    return f"{scenario['vehicle']['name']}: {policy} against {baseline}"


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
        written, kind = scenario["inputs"]["expect"].get(name, {}), metric["kind"]
        limits = [
            f"{sign} {display(written[key], kind)}" for key, sign in (("min", "≥"), ("max", "≤")) if key in written
        ]
        limits += [f"≤ {written['vs_baseline']:g}×"] if "vs_baseline" in written else []
        verdicts = [c["verdict"] for c in scenario["checks"] if c["name"] == name and c["kind"] in written]
        policy, baseline = (
            "-" if metric[side] is None else display(metric[side], kind) for side in ("policy", "baseline")
        )
        ratio = "-" if metric["ratio"] is None else ratio_text(metric["ratio"], *(metric["interval"] or (None, None)))
        ratio = "tie" if metric["tie"] else ratio
        rows.append(Row(name, policy, baseline, ratio, ", ".join(limits), overall(verdicts) if verdicts else ""))
    return rows


def open_checks(scenario: Entry) -> list[Entry]:
    """Those that did not pass, without the echoes of a crash or of the batch."""
    checks = [check for check in scenario["checks"] if check["verdict"] != "pass"]
    checks = [check for check in checks if check["kind"] == "crash" or not check["measured"].endswith(": crashed")]
    in_batch = {(check["name"], check["kind"]) for check in checks if check["source"] == "batch"}
    return [check for check in checks if check["source"] == "batch" or (check["name"], check["kind"]) not in in_batch]


def failure_text(scenario: Entry) -> str:
    """Reads like an assertion: where, what was wanted, what was measured, and how to see it again."""
    blocks = []
    for check in open_checks(scenario):
        subject = check["name"] + " over the wire" * (check["source"] == "wire")
        lines = [f"{check['place']}: {LABELS[check['verdict']]}: {subject}"]
        lines += [f"    limit      {check['limit']}", f"    measured   {check['measured']}"]
        if "again" in check:
            varied = ", ".join(f"{path} = {value}" for path, value in check["varied"].items())
            lines += [f"    worst      trial {check['trial']}" + f" ({varied})" * bool(varied)]
            lines += [f"    fly again  {check['again']}"]
        blocks.append("\n".join(lines))
    return "\n\n".join(blocks)


def headline(run: Entry) -> str:
    scenarios = run["scenarios"]
    if not scenarios:
        return "nothing flew"
    counts = {verdict: sum(s["verdict"] == verdict for s in scenarios) for verdict in LABELS}
    others = [f"{count} {LABELS[verdict].lower()}" for verdict, count in counts.items() if count and verdict != "pass"]
    return ", ".join([f"{counts['pass']} of {counted(len(scenarios), 'scenario')} passed", *others])


def notes(run: Entry) -> list[str]:
    """What the verdict rests on, and what it leaves out."""
    scenarios, said = run["scenarios"], []
    if not run["complete"]:
        left = f", with {counted(len(run['not_flown']), 'test')} not finished" if run["not_flown"] else ""
        said.append(f"INCOMPLETE: the run stopped early{left}.")
    if unfit := run["unfit"]:
        name, reason = next(iter(unfit.items()))
        said.append(f"{counted(len(unfit), 'scenario')} deselected as not fitting, such as {name}: {reason}.")
    if classical := [s["policy"]["name"] for s in scenarios if s["policy"]["kind"] == "classical"]:
        said.append(
            f"In {counted(len(classical), 'scenario')} the candidate is a classical controller "
            f"({', '.join(sorted(set(classical)))}), not a learned policy. Grade yours with --policy."
        )
    said += sorted({f"{s['vehicle']['name']}: {s['vehicle']['note']}" for s in scenarios if s["vehicle"]["note"]})
    wire = [flight for scenario in scenarios for flight in scenario["wire"]]
    if wire:
        said.append(
            f"Figures come from the simulator's batch. {counted(len(wire), 'trial')} also flew in lockstep "
            f"with a flight computer process, in MAVLink over a {wire[0]['transport']} link. No hardware took part."
        )
    elif scenarios:
        said.append("Figures come from the simulator's batch. No trial flew over the wire.")
    if clean := [s for s in scenarios if s["verdict"] == "pass"]:
        fewest = min(clean, key=lambda scenario: scenario["trials"])
        said.append(
            f"{counted(fewest['trials'], 'clean trial')} bound a scenario's failure rate only below "
            f"{100 * fewest['crash_rate_below']:.2g} % (95 % confidence). Rarer failures go unseen."
        )
    return said
