"""The plot of accuracy against speed."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from benchmarks.segmenters import METHODS


def plot(path: Path, rates: Mapping[str, float], accuracies: Mapping[str, float]) -> None:
    """Draw each segmenter that has both a speed in Mpx/s and an accuracy in percent."""
    figure = Figure((6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name in filter(accuracies.__contains__, rates):
        point = rates[name], accuracies[name]
        colour, marker = ("#0b63b6", "o") if name in METHODS else ("#666666", "s")
        axes.plot(*point, marker, color=colour)
        offset, side = ((7, -3), "left") if name in METHODS else ((-7, -3), "right")
        axes.annotate(name, point, offset, textcoords="offset points", ha=side, color=colour)
    axes.set(xscale="log", xlabel="megapixels a second, on the CPU", ylabel="accuracy, %")
    axes.set_title("Prague mosaics: gpuseg (circles) and its peers (squares)", fontsize=11)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlim(min(rates.values()) / 8, 2 * max(rates.values()))  # room for the names
    axes.grid(color="#e6e6e6")
    figure.savefig(path, dpi=100)
