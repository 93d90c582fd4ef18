"""A plan for people: text for a terminal, and HTML with a plot for a notebook."""

import collections
import html
from typing import Any

from ..compiler.steps import Pass, Step, Upload
from ..units import format_bytes, format_seconds
from .contraction import Contraction

#: A ``Plan``, whose module imports this one.
Shown = Any

_ROUTES = {
    "adjoint": "the whole state, out and back",
    "network": "one network",
    "cones": "light cones",
    "state": "the whole state",
}
_MOST_ROWS, _PLOT_COLUMNS = 24, 60
_HEADINGS = ("step", "does", "result", "stored", "memory", "time")


def largest(plan: Shown) -> Contraction:
    return max(plan.contractions, key=lambda contraction: contraction.forecast.peak_bytes)


def _why(plan: Shown) -> str:
    lossy = [contraction for contraction in plan.contractions if contraction.lossy]
    if not lossy:
        if plan.slices > 1:
            return "nothing: slicing keeps the budget, and is exact"
        return "nothing: it fits as it is" if not plan.predicted_host_bytes else "nothing: spilling is exact"
    widest = max(lossy, key=lambda contraction: contraction.dense_peak_bytes)
    reason = "dense they would pass the budget" if plan.dense_peak_bytes > plan.budget_bytes else "asked for, or faster"
    if not widest.schedule.packed:
        return f"{plan.compressed_tensors} tensors, which are held in half precision ({reason})"
    bits = max(widest.tensor_errors)
    return (
        f"{plan.compressed_tensors} tensors of more than 2^{widest.compress_above} elements, the largest to "
        f"an L2 error of {widest.tensor_errors[bits]:.1e}, at an expected ratio of "
        f"{32 / widest.part_bits[bits]:.1f}{', entropy-coded' * (bits in widest.coded_sizes)} ({reason})"
    )


def _summary(plan: Shown) -> list[tuple[str, str]]:
    route = _ROUTES[plan.route] + (f" ({sum(plan.counts)} distinct)" if plan.route == "cones" else "")
    memory = f"{format_bytes(plan.predicted_peak_bytes)} of {format_bytes(plan.budget_bytes)}"
    rows = [
        ("route", f"{route}, on the {plan.machine.kind} ({plan.machine.name})"),
        ("compressed", _why(plan)),
        ("slices", str(plan.slices)),
        ("peak memory", f"{memory} (uncompressed: {format_bytes(plan.dense_peak_bytes)})"),
        ("time", format_seconds(plan.predicted_seconds)),
    ]
    if (shared := plan.contractions and largest(plan)) and shared.ranks > 1:
        sent, speed = format_bytes(plan.predicted_exchanged_bytes), format_bytes(int(1 / shared.machine.link_seconds))
        rows.append(("ranks", f"{shared.ranks}, each with that memory. They send {sent} in all, at {speed}/s each"))
        rows.append(("on each", format_seconds(plan.predicted_seconds / shared.ranks)))
    if methods := collections.Counter(way.method for way in plan.ways if way):
        rows.insert(1, ("gradient", ", ".join(f"{count} by {method}" for method, count in methods.items())))
    return [*rows, ("on the host", format_bytes(plan.predicted_host_bytes))] if plan.predicted_host_bytes else rows


def _does(step: Step) -> str:
    if isinstance(step, Pass):
        return f"pass{' in half precision' * step.half}, {step.sums} sums" + (
            f", {len(step.loads)} operands" if len(step.loads) > 1 else ""
        )
    return "upload" if isinstance(step, Upload) else "matrix product"


def _steps(contraction: Contraction) -> tuple[str, list[tuple[str, ...]]]:
    steps, forecast = (*contraction.schedule.steps, *contraction.schedule.reordering), contraction.forecast
    shown = sorted(sorted(range(len(steps)), key=lambda n: -forecast.step_seconds[n])[:_MOST_ROWS])
    title = f"{len(contraction.schedule.host)} small steps on the host, {len(steps)} on the device"
    rows: list[tuple[str, ...]] = []
    for n in shown:
        stored = "compressed" if steps[n].result.packed else "half" if steps[n].result.half else "dense"
        costs = (format_bytes(forecast.step_bytes[n]), format_seconds(forecast.step_seconds[n]))
        rows.append((str(n + 1), _does(steps[n]), f"2^{steps[n].result.bits}", stored, *costs))
    return title + (f"; the {len(shown)} longest:" if len(shown) < len(steps) else ""), rows


def as_text(plan: Shown) -> str:
    lines = [f"{name:<12} {text}" for name, text in _summary(plan)]
    if any(trace := plan.memory_trace()):
        stride = -(-len(trace) // _PLOT_COLUMNS)
        bars = "".join("_.:-=+*#"[7 * max(trace[n : n + stride]) // max(trace)] for n in range(0, len(trace), stride))
        lines.append(f"{'memory':<12} [{bars}] step by step, up to {format_bytes(max(trace))}")
    if plan.contractions:
        title, rows = _steps(largest(plan))
        lines += ["", ("The largest cone: " if plan.route == "cones" else "") + title]
        table = [_HEADINGS, *rows] if rows else []
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines += [
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in table
        ]
    return "\n".join(lines)


def _plot(trace: tuple[int, ...]) -> str:
    points = " ".join(
        f"{90 + 400 * (n + edge) / len(trace):.1f},{130 - 115 * live / max(trace):.1f}"
        for n, live in enumerate(trace)
        for edge in (0, 1)
    )
    labels = ((85, 20, "end", format_bytes(max(trace))), (85, 132, "end", "0 B"), (290, 150, "middle", "step"))
    labels += ((90, 150, "start", "1"), (490, 150, "end", str(len(trace))))  # type: ignore[assignment]
    texts = "".join(f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>' for x, y, anchor, text in labels)
    return (
        '<svg width="500" height="160" font-size="12" fill="currentColor" role="img" aria-label="Predicted memory">'
        f'<polygon points="90,130 {points} 490,130" fill="#4c78a8"/>{texts}</svg>'
    )


def _table(rows: list[tuple[str, ...]]) -> str:
    cells = ("".join(f'<td style="text-align:left">{html.escape(cell)}</td>' for cell in row) for row in rows)
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in cells) + "</table>"


def as_html(plan: Shown) -> str:
    page = _table([*_summary(plan)])
    if any(trace := plan.memory_trace()):
        title, rows = _steps(largest(plan))
        page += f"{_plot(trace)}<details><summary>{title}</summary>{_table([_HEADINGS, *rows])}</details>"
    return page
