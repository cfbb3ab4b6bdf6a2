"""Prints the results as Markdown tables."""

import operator
from statistics import median

RELATIONS = {">=": operator.ge, "<=": operator.le}
COMPARISON = ("Work", "fencepost", "Against", "Its figure", "Ratio", "Goal", "Met")

speedups = []
"""The work, the peer and how many times as fast we were, for each comparison so far."""

_columns = None


def line(columns, *cells):
    """Prints a line of the table with these columns, and starts that table if need be."""
    global _columns
    if columns != _columns:
        _columns = columns
        print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    print(f"| {' | '.join(cells)} |", flush=True)


def number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(met):
    return "yes" if met else "**no**"


def p99(values):
    return sorted(values)[len(values) * 99 // 100]


def _compare(work, ours, peer, theirs, unit, ratio, meaning, relation, goal):
    speedups.append((work, peer, ratio if relation == ">=" else 1 / ratio))
    figures = (f"{number(ours)}{unit}", peer, f"{number(theirs)}{unit}", f"{ratio:.3g}x {meaning}")
    if goal is None:
        line(COMPARISON, work, *figures, "none", "")
    else:
        met = RELATIONS[relation](ratio, goal)
        line(COMPARISON, work, *figures, f"{relation} {goal:g}x", verdict(met))


def speed(work, ours, peer, theirs, goal, unit=" ns", pick=median):
    """For times, where ours is to be `goal` times as fast."""
    ours, theirs = pick(ours), pick(theirs)
    _compare(work, ours, peer, theirs, unit, theirs / ours, "as fast", ">=", goal)


def cost(work, ours, peer, theirs, goal, unit=" ns"):
    """For times, where ours is to cost at most `goal` times theirs."""
    ours, theirs = median(ours), median(theirs)
    _compare(work, ours, peer, theirs, unit, ours / theirs, "the cost", "<=", goal)


def rate(work, ours, peer, theirs, goal):
    """For counts a second, where ours is to be `goal` times theirs."""
    ours, theirs = median(ours), median(theirs)
    _compare(work, ours, peer, theirs, "/s", ours / theirs, "the rate", ">=", goal)
