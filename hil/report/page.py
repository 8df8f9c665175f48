"""report.html: one file that works offline."""

import math

from hil.report.html import fill, packed_plotly
from hil.report.summary import Entry


def _plot_data(scenario: Entry) -> Entry:
    return {
        **scenario["plots"],
        "window": scenario["window"],
        "period": 1 / scenario["policy"]["rate"],
        "events": scenario["events"],
        "names": {side: scenario[side]["name"] for side in ("policy", "baseline")},
    }


def _ratios(run: Entry) -> list[Entry]:
    return [
        {
            "label": f"{scenario['id']}: {name}",
            "ratio": metric["ratio"],
            "interval": metric["interval"] or [metric["ratio"]] * 2,
            "limit": limit,
        }
        for scenario in run["scenarios"]
        for name, metric in scenario["metrics"].items()
        if (limit := scenario["inputs"]["expect"].get(name, {}).get("vs_baseline"))
        and 0 < (metric["ratio"] or 0) < math.inf
    ]


def render(run: Entry) -> str:
    return fill(
        "page.html",
        run=run,
        ratios=_ratios(run),
        plots=[_plot_data(scenario) for scenario in run["scenarios"]],
        plotly=packed_plotly() if run["scenarios"] else "",
    )
