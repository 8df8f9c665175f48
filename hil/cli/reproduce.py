"""`hil reproduce`."""

import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path

from hil.reproduce import figures, omav, questions, sprayer, targets
from hil.reproduce.findings import Finding
from hil.reproduce.lab import Lab
from hil.spec.errors import shown

_PAPERS = {
    "omav": (omav.claims, targets.of_omav, figures.of_omav),
    "sprayer": (sprayer.claims, targets.of_sprayer, figures.of_sprayer),
}


def _table(title: str, header: tuple[str, ...], findings: list[Finding]) -> str:
    """Markdown, to be read as it is or pasted."""
    rows = [f"| {' | '.join(row)} |" for row in (header, ("---",) * len(header), *findings)]
    counts = Counter(finding.result for finding in findings)
    return "\n".join([f"## {title}", "", *rows, "", "; ".join(f"{word}: {n}" for word, n in counts.items()), ""])


def reproduce_papers(
    policies: dict[str, str | None], trials: int, seed: int, train: bool, steps: int | None, out: Path, as_json: bool
) -> int:
    labs = {paper: Lab(paper, policy, trials, seed, out) for paper, policy in policies.items()}
    out.mkdir(parents=True, exist_ok=True)
    say = partial(print, file=sys.stderr, flush=True)
    claimed: list[Finding] = []
    aimed: list[Finding] = []
    for paper, lab in labs.items():
        claims_of, targets_of, draw = _PAPERS[paper]
        say(f"Flying the {paper} paper's experiments")
        claimed += claims_of(lab)
        say(f"Flying the {paper}'s targets")
        aimed += targets_of(lab)
        draw(lab)
        if train:
            from hil.reproduce import trainings

            claimed += {"omav": trainings.of_omav, "sprayer": trainings.of_sprayer}[paper](lab, steps, say)
        else:
            claimed += questions.not_run(paper)

    tables = _table("The papers' claims", ("Where", "Claim", "Our figure", "Result"), claimed)
    tables += "\n" + _table("Our targets", ("Where", "Target", "Our figure", "Result"), aimed)
    flown = {paper: lab.controller(lab.policy) for paper, lab in labs.items()}
    result = {
        "policies": {paper: {"name": policy.name, "sha256": policy.sha256} for paper, policy in flown.items()},
        "seed": seed,
        "claims": [finding._asdict() for finding in claimed],
        "targets": [finding._asdict() for finding in aimed],
        "folder": str(out),
    }
    (out / "tables.md").write_text(tables, "utf-8")
    (out / "results.json").write_text(json.dumps(result, indent=1), "utf-8")
    print(json.dumps(result) if as_json else f"{tables}\nWrote the figures and these tables to {shown(out)}")
    return int(any(finding.result != "met" for finding in aimed))
