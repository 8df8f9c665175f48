"""What the plots of fits and replays have in common."""

from pathlib import Path

from matplotlib.figure import Figure


def margins(figure: Figure, top: float = 0.1, bottom: float = 0.5) -> dict[str, float]:
    """For a grid, from inches. They are fixed, because an automatic layout draws everything twice."""
    width, height = figure.get_size_inches()
    return {"left": 0.95 / width, "right": 1 - 0.25 / width, "bottom": bottom / height, "top": 1 - top / height}


def save(figure: Figure, file: Path) -> None:
    for axes in figure.axes:
        if not axes.lines:
            axes.set_axis_off()
        elif axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", fontsize="small")
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=100)
