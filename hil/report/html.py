"""What every page is made with. Each is one file that works offline."""

import importlib.util
from pathlib import Path
from typing import Any

import jinja2

from hil.flight.packing import gzipped
from hil.report import summary

_HERE = Path(__file__).parent


def packed_plotly() -> str:
    """Found without importing plotly, which is slow. The page unpacks it."""
    package = importlib.util.find_spec("plotly")
    assert package and package.origin
    script = (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    return gzipped(script, level=1)


def fill(template: str, **values: Any) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE), autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True
    )
    return pages.get_template(template).render(summary=summary, **values)
