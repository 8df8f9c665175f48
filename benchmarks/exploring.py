"""How long an envelope takes, and how many flights a search saves."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.table import Row, ceiling
from benchmarks.timing import fastest
from hil.explore.finds import Search
from hil.explore.probe import Probe
from hil.explore.space import Space
from hil.grade.excess import excess
from hil.run.harness import Harness
from hil.run.match import Match
from hil.run.options import Options
from hil.spec.cases import read_cases

HERE = Path(__file__).parent
_SEEDS = 20
_BUDGET = 4000
_SAMPLED, _AT_ONCE = 300_000, 20_000
_ENVELOPES = {"omav/hover_fan": "fan.speed=0..30", "any/gust": "latency=0..200ms"}


def envelope() -> Iterator[Row]:
    for scenario, field in _ENVELOPES.items():
        with tempfile.TemporaryDirectory() as reports:
            words = ["hil", "envelope", f"scenarios/{scenario}.yaml", f"--vary={field}", f"--hil-reports={reports}"]
            seconds = fastest(
                lambda words=words: subprocess.run(
                    [sys.executable, "-m", *words], cwd=HERE.parent, check=True, capture_output=True
                )
            )
        yield ceiling(f"hil envelope {scenario} --vary {field}", seconds, 10, "s")


def _random_hits(harness: Harness, match: Match) -> int:
    starts = range(0, _SAMPLED, _AT_ONCE)
    samples = (match.case.trials(1, range(start, start + _AT_ONCE)) for start in starts)
    probe = Probe(harness.workers)
    return sum(int((excess(match.case, *probe.fly([(match, "policy", some)])) > 0).sum()) for some in samples)


def search(kinds: tuple[str, ...] = ("Corner", "Pocket", "Decoy", "Needle")) -> Iterator[Row]:
    (case,) = read_cases(HERE / "scenarios" / "planted.yaml")
    for kind in kinds:
        with Harness(Options(policy=f"{HERE / 'planted.py'}:{kind}")) as harness:
            match, flights, found = harness.match(case), 0, 0
            hits = _random_hits(harness, match)
            for seed in range(_SEEDS):
                hunter = Search(harness, match, Space(case), "limits")
                found += hunter.first_failure(_BUDGET, seed, lambda done, total: None) is not None
                flights += hunter.probe.flights
        # Flights for each find, so that a search that ran out of budget still pays for it.
        ours, theirs = flights / found if found else np.inf, _SAMPLED / max(hits, 1)
        text = f"{found} of {_SEEDS} seeds, {ours:,.0f} flights a find; "
        text += f"random: {hits} in {_SAMPLED:,}; {theirs / ours:.1f}×"
        yield Row(
            f"Search: {kind}", text, "at least 10×, if rarer than 1 in 10,000", theirs > 10_000 and theirs >= 10 * ours
        )
