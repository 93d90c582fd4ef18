"""``qtensor-compress distribution``."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .. import qaoa
from ..atomic import replacing
from ..circuits.histograms.distribution import Estimate, checked_alpha
from ..circuits.histograms.request import BINS
from . import problem_input as given
from .angle_input import AngleFlags
from .flags import RunFlags, parse_list
from .job import on_root, protect_input, run_job
from .output import problem_row, row, show, show_json
from .paths import check_writable
from .variation_input import VariationFlags

_SHOWN = 12
#: The result's arrays, and the name of each as a column.
_COLUMNS = {
    "costs": "cost",
    "probabilities": "probability",
    "error_estimates": "error_estimate",
    "counts": "count",
    "lows": "low",
    "highs": "high",
}


def distribution(
    problem: given.ProblemArgument,
    cvar: Annotated[
        str, typer.Option("--cvar", metavar="A,B", help="The mean cost of the best outcomes, for each of these shares.")
    ] = "0.1",
    maximize: given.DirectionFlag = None,
    bins: Annotated[
        int, typer.Option("--bins", metavar="N", help="The most entries. Further costs share them.")
    ] = BINS,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", help="Save every cost's row as CSV.")] = None,
    *,
    reading: given.ReadingFlags,
    schedule: AngleFlags,
    variation: VariationFlags,
    flags: RunFlags,
) -> None:
    """The probability of each cost in a QAOA state, that of the optimum, the mean and CVaR."""
    alphas = [*map(checked_alpha, parse_list(cvar, float, "--cvar", "0.1,0.01"))]
    protect_input(flags, given.path_of(problem), {"--out": out})
    if out is not None:
        if out.suffix.lower() in (".npy", ".npz", ".json"):
            raise typer.BadParameter(f"--out writes CSV, not {out.suffix}. For JSON, use --json.")
        on_root(flags, lambda: check_writable(out))
    file = on_root(flags, lambda: reading.load(problem))
    choices = variation.arguments(file.problem, flags, {"--out": out})
    angles, notes = schedule.chosen(file, choices)
    plan = partial(qaoa.distribution_plan, file.problem, *angles, bins=bins, **choices)
    run = partial(qaoa.distribution, file.problem, *angles, bins=bins, maximize=maximize, **choices)
    result = run_job(flags, plan, run)
    if result is None:
        return
    result.report.notes += [*file.notes, *notes]
    if out is not None:
        on_root(flags, lambda: _save(out, result))

    mean, chance, tails = result.mean(), result.optimum_probability, [*map(result.cvar, alphas)]
    if flags.json:
        show_json(
            {"value": mean, "value_error": mean.error_estimate, "maximize": result.maximize, "optimum": result.optimum}
            | {"optimum_probability": chance, "optimum_probability_error": chance.error_estimate}
            | {"alpha": alphas, "cvar": tails, "cvar_errors": [tail.error_estimate for tail in tails]}
            | {name: getattr(result, name) for name in (*_COLUMNS, "binned", "cost_error")}
            | {"qubits": file.problem.qubits, "gamma": angles[0], "beta": angles[1], "out": out and str(out)}
            | result.report.as_dict()
        )
        return
    show(
        row("mean cost", _with_error(mean)),
        row(
            "maximum" if result.maximize else "minimum", f"{result.optimum:.8g}, with probability {_with_error(chance)}"
        ),
        *(row(f"CVaR {alpha:g}", _with_error(tail)) for alpha, tail in zip(alphas, tails, strict=True)),
        *_best_rows(result),
        *([] if out is None else [row("saved", str(out))]),
        problem_row(file.problem, len(angles[0])),
        str(result.report),
    )


def _with_error(estimate: Estimate) -> str:
    return f"{estimate:.7g} ± {estimate.error_estimate:.2g}"


def _best_rows(result: qaoa.CostDistribution) -> list[str]:
    entries = [*zip(result.costs, result.probabilities, result.error_estimates, result.counts, strict=True)]
    rows = [row("bin" if result.binned else "cost", f"{'probability':<26} strings")]
    for cost, chance, error, count in (entries[::-1] if result.maximize else entries)[:_SHOWN]:
        rows.append(row(f"{cost:.8g}", f"{_with_error(Estimate(chance, error)):<26} {count}"))
    if len(entries) > _SHOWN:
        rows.append(row("...", f"{len(entries) - _SHOWN:,} more; --out saves them all"))
    return rows


def _save(path: Path, result: qaoa.CostDistribution) -> None:
    entries = zip(*(getattr(result, name).tolist() for name in _COLUMNS), strict=True)
    with replacing(path) as file:
        file.writelines(f"{','.join(map(str, entry))}\n".encode() for entry in [_COLUMNS.values(), *entries])
