"""Draws how many times as fast as each peer fencepost was."""

from matplotlib import rc_context
from matplotlib.figure import Figure

AHEAD, BEHIND = "#1f6fb2", "#c8571b"
TICKS = (0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)


def draw(speedups, path):
    labels = [f"{work}\nagainst {peer}".replace("`", "") for work, peer, _ in speedups]
    ratios = [ratio for *_, ratio in speedups]
    figure = Figure(figsize=(8, 0.9 + 0.45 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, height=0.6, color=colours)
    axes.bar_label(bars, [f"{ratio:.3g}x" for ratio in ratios], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}x" for tick in TICKS])
    axes.set_xlim(min(ratios) / 1.8, max(ratios) * 1.8)
    axes.set_xlabel("Speed of fencepost over that of the peer. Right is faster")
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.tick_params(axis="y", length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    # With text as text, fixed IDs and no date, the file changes only when a figure does.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "fencepost"}):
        figure.savefig(path, metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
