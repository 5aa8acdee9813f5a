"""The look that the gallery's pictures share."""

import sys
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, PINK, GOLD = COLORS = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"
GREY = "#6b7280"

mpl.rcParams.update(
    {
        "axes.edgecolor": "#9ca3af",
        "axes.grid": True,
        "axes.prop_cycle": mpl.cycler(color=COLORS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlelocation": "left",
        "axes.titlesize": 11,
        "axes.titleweight": "bold",
        "grid.color": "#eef0f2",
        "legend.fontsize": 9.5,
        "legend.frameon": False,
        "lines.linewidth": 2,
        "xtick.color": GREY,
        "ytick.color": GREY,
    }
)


def panels(columns=2, height=3.6, **options):
    """A figure, and its row of axes."""
    figure = Figure(figsize=(9, height), layout="constrained")
    return figure, figure.subplots(1, columns, **options)


def save(figure, script):
    """Write the picture, named after its script, to the folder on the command line or the current one."""
    path = Path(sys.argv[1] if len(sys.argv) > 1 else ".") / f"{Path(script).stem}.png"
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
    print(path)
