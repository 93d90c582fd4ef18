"""``qtensor-compress optimize``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..qaoa.history import check_suffix
from ..qaoa.optimizer import METHODS, default_direction, method_named, starting_angles
from .flags import RunFlags
from .job import on_root, protect_input, run_job
from .output import complain, is_root, listed, row, show, show_json
from .paths import check_writable
from .problem_input import (
    BetaFlag,
    ColumnsFlag,
    DirectionFlag,
    FormatFlag,
    GammaFlag,
    ProblemArgument,
    RepeatsFlag,
    RouteFlag,
    choose_angles,
    load_problem,
)


def optimize(
    problem: ProblemArgument,
    p: Annotated[int | None, typer.Option("--p", metavar="P", help="The depth, to start from a guess.")] = None,
    gamma: GammaFlag = None,
    beta: BetaFlag = None,
    format: FormatFlag = None,
    columns: ColumnsFlag = None,
    repeats: RepeatsFlag = None,
    method: Annotated[str, typer.Option("--method", metavar="NAME", help=f"{', '.join(METHODS)}.")] = "L-BFGS-B",
    maximize: DirectionFlag = None,
    max_evaluations: Annotated[int, typer.Option("--max-evaluations", metavar="N", help="Stop after this many.")] = 200,
    history: Annotated[
        Path | None, typer.Option("--history", metavar="FILE", help="Keep every evaluation in a .json or .csv file.")
    ] = None,
    route: RouteFlag = "auto",
    *,
    flags: RunFlags,
) -> None:
    """Search for the angles with the best expected cost."""
    protect_input(flags, problem, {"--history": history})
    file, method = on_root(flags, lambda: load_problem(problem, format, columns, repeats)), method_named(method)
    maximize = default_direction(file.problem) if maximize is None else maximize
    if p is not None and gamma is None and beta is None:
        angles = starting_angles(file.problem, p, None, None, maximize)
    else:
        angles = choose_angles(file, None, gamma, beta)[0]
        if p not in (None, len(angles[0])):
            raise typer.BadParameter(f"--p is {p}, but --gamma and --beta have depth {len(angles[0])}.")
    if history is not None:
        check_suffix(history)
        on_root(flags, lambda: check_writable(history))
    so_far = qaoa.History()

    def record(evaluation: qaoa.Evaluation) -> None:
        """The file is whole after each evaluation, so that an interrupted search leaves its best angles behind."""
        so_far.append(evaluation)
        if history is not None and is_root():
            so_far.save(history)
        if not flags.json:
            complain(f"evaluation {evaluation.number}: {evaluation.value:.8g}")

    search: dict[str, Any] = {"method": method, "maximize": maximize, "max_evaluations": max_evaluations}
    result = run_job(
        flags,
        partial(qaoa.gradient_plan if METHODS[method] else qaoa.plan, file.problem, *angles, route=route),
        partial(qaoa.optimize, file.problem, None, *angles, **search, callback=record, route=route),
    )
    if result is None:
        return
    result.report.notes += file.notes

    if flags.json:
        fields = {"value": result.value, "qubits": file.problem.qubits, "gamma": result.gamma, "beta": result.beta}
        outcome = {"method": method, "maximize": maximize, "converged": result.converged, "message": result.message}
        show_json(fields | outcome | result.report.as_dict() | {"history": result.history.as_dicts()})
    else:
        ending = "converged" if result.converged else f"not converged: {result.message}"
        show(
            row("maximum" if maximize else "minimum", f"{result.value:.8g} (from {result.history[0].value:.8g})"),
            *(row(name, listed(getattr(result, name))) for name in ("gamma", "beta")),
            row("search", f"{method}, {len(result.history)} evaluations, {ending}"),
            str(result.report),
        )
