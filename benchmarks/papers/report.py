"""Markdown tables and pictures."""

import io

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter
from PIL import Image

from sigmafree.io.atomic import replacing

DEFAULT, CALIBRATED = "our default", "calibrate"
# Warm for the scores with a threshold, cool for the scale-free ones.
COLOURS = {"RANSAC": "#7f3b08", "MSAC": "#d7301f", "GaU": "#f1a340", "MAGSAC++": "#e78ac3"}
COLOURS |= {"Jeffreys": "#6baed6", "IG-Robust": "#08519c", "IG-MLE": "#41ab5d", CALIBRATED: "#756bb1", DEFAULT: "black"}
RESAMPLES = 2000


def table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print(
            "| " + " | ".join(f"{cell:.2f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells),
            "|",
        )


def interval(errors, others, summary=np.median):
    """The 95% bootstrap interval of the difference between two summaries of the same problems."""
    draws = np.random.default_rng(0).integers(len(errors), size=(RESAMPLES, len(errors)))
    return np.percentile([summary(errors[draw]) - summary(others[draw]) for draw in draws], (2.5, 97.5))


def span(ends):
    return f"{ends[0]:+.2f} to {ends[1]:+.2f}"


def panels(titles):
    figure = Figure((max(3.6 * len(titles), 6.5), 3.8), layout="constrained")
    axes = figure.subplots(1, len(titles), squeeze=False)[0]
    for axis, title in zip(axes, titles, strict=True):
        axis.set_title(title, fontsize=10)
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def logarithmic(axis, marks=(1,)):
    """A logarithmic x axis with plain numbers."""
    axis.set_xscale("log")
    axis.xaxis.set(major_locator=LogLocator(subs=marks), minor_formatter=NullFormatter())
    axis.xaxis.set_major_formatter("{x:g}")


def save(figure, path):
    """With one legend under the panels, and few colours, which keeps the file small."""
    labelled = {
        label: line for axis in figure.axes for line, label in zip(*axis.get_legend_handles_labels(), strict=True)
    }
    if labelled:
        columns = len(labelled) if figure.get_figwidth() > 10 else 4
        figure.legend(labelled.values(), labelled, loc="outside lower center", ncols=columns, frameon=False, fontsize=8)
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=100)
    with replacing(path) as stream:
        Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE).save(stream, "png", optimize=True)
    print(f"\nSaved {path}")
