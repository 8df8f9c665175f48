"""A run in GitHub's Markdown, for a pull request or a CI summary."""

import re
from collections.abc import Iterable, Iterator, Sequence

from hil.report import besides, summary
from hil.report.summary import LABELS, Entry
from hil.report.text import one_line, overview

_LONGEST = 60_000  # characters; GitHub refuses a comment of over 65,536


def _text(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|~&$#!]|^[-+=]|(?<=\d)[.)](?=\s)", r"\\\g<0>", one_line(text))
    # GitHub makes mentions, links and emoji even of escaped text, but not across a space without width.
    return re.sub(r"@|\\#|:(?=\S)|www(?=\.)", r"\g<0>&#8203;", escaped)


def _code(text: str) -> str:
    """A name, outside a table."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text or not text.strip())
    return f"{fence}{padding}{one_line(text)}{padding}{fence}"


def _name(text: str) -> str:
    return _code(text).replace("|", r"\|")


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["", *(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))]


def _tested(run: Entry) -> Iterator[Sequence[str]]:
    for row in summary.tested(run):
        yield *(f"{_name(part.name)} {_name(part.hash)}" for part in row.parts), f"{row.passed} of {row.scenarios}"


def _failures(run: Entry) -> Iterator[str]:
    for error in besides.failures(run):
        yield f"- **{LABELS[error['verdict']]}** {_code(error['message'][:500])}"
    for entry in summary.missed(run):
        yield f"- **{LABELS[entry['verdict']]}** {_code(entry['id'])}"
        for row in summary.check_rows(summary.open_checks(entry)):
            again = f" Fly it again: {_code(row.again)}" * bool(row.again)
            yield f"  - {_code(row.subject)}: {_text(row.measured.rstrip('.'))}. Wanted: {_text(row.limit)}.{again}"
        yield from (f"  - {_text(line)}" for line in entry.get("diagnosis", ()))


def _metrics(run: Entry) -> Iterator[Sequence[str]]:
    for scenario in run["scenarios"]:
        yield (
            _name(scenario["id"]),
            summary.counted(scenario["trials"], "trial"),
            *[""] * 4,
            LABELS[scenario["verdict"]],
        )
        for row in summary.metric_rows(scenario):
            yield "", _name(row.metric), *map(_text, row[1:5]), LABELS.get(row.verdict, "").lower()


def render(record: Entry) -> str:
    run = overview(record)
    lines = [f"## {LABELS[run['verdict']]}: {_text(summary.headline(run))}", "", summary.advice(run)]
    lines += [line for warning in summary.warnings(run) for line in ("", f"> **{_text(warning)}**")]
    lines += ["", ", ".join(f"{label} {_code(value)}" for label, value in summary.circumstances(run).items())]
    if run["scenarios"]:
        lines += _table(("Policy", "Vehicle", "Baseline", "Passed"), _tested(run))
    if failures := list(_failures(run)):
        lines += ["", "### What did not pass", "", *failures]
    if explored := besides.explored(run):
        lines += ["", "### Where it breaks", "", *(f"- {_text(line)}" for line in explored)]
    for fit in run["fits"]:
        rows = ((_name(name), *map(_text, cells), LABELS.get(end, "")) for name, *cells, end in summary.fit_rows(fit))
        lines += _table((_name(fit["id"]), "Measured", "In the file", "Interval", "Unit", ""), rows)
    if grounds := summary.grounds(run):
        lines += ["", "### What this rests on", "", *(f"- {_text(note)}" for note in grounds)]
    if run["scenarios"]:
        lines += ["", "<details><summary>Every scenario</summary>"]
        lines += _table(("Scenario", "Metric", "Policy", "Baseline", "Ratio (interval)", "Limits", ""), _metrics(run))
        lines += ["", "</details>"]
    text = "\n".join(lines) + "\n"
    if len(text) > _LONGEST:
        text = text[: text.rindex("\n", 0, _LONGEST)] + "\n\n**Cut short here. The page has the rest.**\n"
    return text
