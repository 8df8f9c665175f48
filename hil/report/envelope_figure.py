"""An envelope as a picture."""

import io
import json
from functools import lru_cache

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from hil.report.summary import Entry
from hil.spec.units import READABLE, UNITS, si_unit

_LOOKS = {"policy": ("#0b63c5", "-", "o"), "baseline": ("#c25a00", "--", "s")}
_OFF_THE_SCALE = 10.0


def _axis(field: Entry) -> tuple[str, float]:
    unit = (
        "ms" if field["kind"] == "time" and field["high"] <= 1 else READABLE.get(field["kind"], si_unit(field["kind"]))
    )
    return field["path"] + f" ({unit})" * bool(unit), 1 / UNITS[field["kind"]][unit]


def _along(shares: Axes, nearness: Axes, envelope: Entry) -> None:
    label, scale = _axis(envelope["fields"][0])
    for side, (colour, dash, marker) in _LOOKS.items():
        points = envelope["points"][side]
        x = [p["at"][0] * scale for p in points]
        look: Entry = {"color": colour, "ls": dash, "marker": marker, "ms": 3}
        nearness.plot(
            x, [min(p["nearness"], _OFF_THE_SCALE) for p in points], label=f"{side}: {envelope['names'][side]}", **look
        )
        shares.plot(x, [100 * p["failed"] for p in points], **look)
        for low, high in envelope["passes"][side]:
            shares.plot(
                [low * scale, high * scale],
                [-8 if side == "policy" else -16] * 2,
                color=colour,
                lw=5,
                solid_capstyle="butt",
            )
    nearness.axhline(1, color="#b3261e", lw=1)
    nearness.set(yscale="log", ylabel="worst trial / its limit\n(a crash is at the top)")
    nearness.yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_formatter="")
    shares.set(ylabel="trials that fail (%)", ylim=(-22, 105), yticks=[-16, -8, 0, 50, 100])
    shares.set_yticklabels(["baseline holds", "policy holds", "0", "50", "100"], fontsize="small")
    shares.set_xlabel(label, parse_math=False)
    for text in nearness.legend().get_texts():
        text.set_parse_math(False)


def _across(axes: Axes, envelope: Entry, side: str) -> None:
    (x_label, x_scale), (y_label, y_scale) = map(_axis, envelope["fields"])
    for passes, label, look in (
        (True, "holds", {"c": "#146c36", "marker": "o"}),
        (False, "fails", {"c": "#b3261e", "marker": "x"}),
    ):
        points = [point["at"] for point in envelope["points"][side] if point["passes"] == passes]
        axes.scatter([x * x_scale for x, _ in points], [y * y_scale for _, y in points], s=22, label=label, **look)  # type: ignore[arg-type]
    axes.set_title(f"{side}: {envelope['names'][side]}", parse_math=False)
    axes.set_xlabel(x_label, parse_math=False)
    axes.set_ylabel(y_label, parse_math=False)


def envelope_png(envelope: Entry) -> bytes:
    return _drawn(json.dumps(envelope))


@lru_cache(maxsize=1)  # the page and the file beside it show the same picture
def _drawn(text: str) -> bytes:
    envelope = json.loads(text)
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    figure.suptitle(envelope["scenario"], parse_math=False)
    if len(envelope["fields"]) == 1:
        nearness, shares = figure.subplots(2, sharex=True)
        _along(shares, nearness, envelope)
    else:
        for axes, side in zip(figure.subplots(1, 2, sharey=True), _LOOKS, strict=True):
            _across(axes, envelope, side)
        figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    for axes in figure.axes:
        axes.grid(alpha=0.3)
    figure.savefig(picture := io.BytesIO(), format="png", dpi=110)
    return picture.getvalue()
