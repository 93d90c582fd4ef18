"""``qtensor-compress energy``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..qaoa.problem import Problem
from .angle_input import AngleFlags
from .batch import energy_batch
from .flags import RunFlags
from .job import on_root, protect_input, run_job
from .output import listed, problem_row, row, show, show_json
from .problem_input import ProblemArgument, ReadingFlags, RouteFlag, path_of
from .variation_input import VariationFlags


def energy(
    problem: ProblemArgument,
    angles_file: Annotated[
        Path | None,
        typer.Option("--angles", metavar="FILE", help="A batch: a table with gammas, then betas, on each row."),
    ] = None,
    route: RouteFlag = "auto",
    terms: Annotated[bool, typer.Option("--terms", help="Also print the value of each edge or term.")] = False,
    gradient: Annotated[bool, typer.Option("--gradient", help="Also print the derivatives by every angle.")] = False,
    *,
    reading: ReadingFlags,
    schedule: AngleFlags,
    variation: VariationFlags,
    flags: RunFlags,
) -> None:
    """The expected cost of a QAOA state: for a graph, the expected weight of the cut."""
    if terms and gradient:
        raise typer.BadParameter("Give --terms or --gradient, not both.")
    if angles_file is not None and (given := schedule.named() + ["--terms"] * terms + ["--gradient"] * gradient):
        raise typer.BadParameter(f"--angles cannot be combined with {' or '.join(given)}.")
    protect_input(flags, path_of(problem))
    file = on_root(flags, lambda: reading.load(problem))
    choices = variation.arguments(file.problem, flags)
    if angles_file is not None:
        energy_batch(file, angles_file, choices | {"route": route}, flags)
        return
    angles, notes = schedule.chosen(file, choices)
    job, named = (file.problem, *angles), choices | {"route": route}
    plan, run = (qaoa.gradient_plan, qaoa.gradient) if gradient else (qaoa.plan, qaoa.energy)
    result: Any = run_job(flags, partial(plan, *job, **named), partial(run, *job, **named))
    if result is None:
        return
    result.report.notes += [*file.notes, *notes]
    values = _term_values(file.problem, result.terms) if terms else []
    slopes = {"d_gamma": result.d_gamma, "d_beta": result.d_beta} if gradient else {}

    if flags.json:
        fields = {"value": float(result.value), "qubits": file.problem.qubits, "gamma": angles[0], "beta": angles[1]}
        show_json(fields | slopes | result.report.as_dict() | ({"terms": values} if terms else {}))
    else:
        show(
            row("energy", f"{result.value:.8g}"),
            *(row(name, listed(own)) for name, own in slopes.items()),
            problem_row(file.problem, len(angles[0])),
            str(result.report),
            *(row("term", f"{term['value']:<14.7g} {' '.join(map(repr, term['labels']))}") for term in values),
        )


def _term_values(problem: Problem, values: Any) -> list[dict[str, Any]]:
    return [
        {"labels": [problem.labels[qubit] for qubit in qubits], "value": float(value)}
        for (_, qubits), value in zip(problem.terms, values, strict=True)
    ]
