"""report.html: one file that works offline."""

import base64
import gzip
import importlib.util
import math
from pathlib import Path

import jinja2

from hil.report import summary
from hil.report.summary import Entry

_HERE = Path(__file__).parent


def _packed_plotly() -> str:
    """Found without importing plotly, which is slow. The page unpacks it."""
    package = importlib.util.find_spec("plotly")
    assert package and package.origin
    script = (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    return base64.b64encode(gzip.compress(script, compresslevel=1, mtime=0)).decode()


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
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return pages.get_template("page.html").render(
        run=run,
        summary=summary,
        ratios=_ratios(run),
        plots=[_plot_data(scenario) for scenario in run["scenarios"]],
        plotly=_packed_plotly() if run["scenarios"] else "",
    )
