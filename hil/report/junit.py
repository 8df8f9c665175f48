"""A run as JUnit XML. Whatever is not a pass is a failure or an error there, and never a skip."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from hil.report import besides, summary
from hil.report.summary import LABELS, Entry
from hil.report.text import overview, visible

Property = tuple[str, str | float]


def _known(pairs: Iterable[tuple[str, str | float | None]]) -> list[Property]:
    """pytest writes a property's name as it is, and a control character would spoil its whole file."""
    return [(visible(name), value) for name, value in pairs if value is not None]


def scenario_properties(scenario: Entry) -> list[Property]:
    """One scalar each, in SI. pytest's own --junitxml gets the same."""
    pairs = [(key, scenario[key]) for key in ("verdict", "trials", "crashes", "baseline_crashes")]
    pairs += [(f"{part}_sha256", scenario[part]["sha256"]) for part in ("policy", "vehicle")]
    for name, metric in scenario["metrics"].items():
        pairs += [(f"{name}.{key}", metric[key]) for key in ("unit", "policy", "baseline", "ratio")]
        pairs += zip((f"{name}.ratio_low", f"{name}.ratio_high"), metric["interval"] or (), strict=False)
    return _known(pairs)


def fit_properties(fit: Entry) -> list[Property]:
    return _known([("verdict", fit["verdict"]), *((name, value["measured"]) for name, value in fit["values"].items())])


def _with_properties(parent: Element, properties: Iterable[Property]) -> Element:
    holder = SubElement(parent, "properties")
    for name, value in properties:
        SubElement(holder, "property", name=name, value=str(value))
    return parent


def _case(name: str, verdict: str, text: str, properties: Iterable[Property] = ()) -> Element:
    case = _with_properties(Element("testcase", classname="hil", name=name), properties)
    if verdict != "pass":
        tag = "error" if verdict == "rig_error" else "failure"
        SubElement(case, tag, type=verdict, message=text.partition("\n")[0] or LABELS[verdict]).text = text
    return case


def _cases(run: Entry) -> Iterator[Element]:
    for entries, properties in ((run["fits"], fit_properties), (run["scenarios"], scenario_properties)):
        for entry in entries:
            yield _case(entry["id"], entry["verdict"], summary.failure_text(entry), properties(entry))
    for error in besides.failures(run):
        yield _case(error["message"].partition("\n")[0], error["verdict"], error["message"])
    # Whatever else keeps a run from passing, such as stopping early or flying nothing, shows here.
    said = [f"{LABELS[run['verdict']]}: {summary.headline(run)}", *summary.warnings(run), *run["not_flown"]]
    yield _case("the run as a whole", run["verdict"], "\n".join(said))


def render(record: Entry) -> str:
    run = overview(record)
    cases = list(_cases(run))
    counts = {f"{tag}s": str(sum(case.find(tag) is not None for case in cases)) for tag in ("failure", "error")}
    root = Element("testsuites")
    name = f"hil on {summary.rig_label(run['rig'])}"
    suite = SubElement(
        root, "testsuite", counts, name=name, tests=str(len(cases)), skipped="0", timestamp=run["started"]
    )
    facts = [(key, run[key]) for key in ("verdict", "seed", "commit")]
    facts += [("rig", run["rig"]["name"]), ("emulated", str(run["rig"]["emulated"]).lower())]
    _with_properties(suite, _known(facts)).extend(cases)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
