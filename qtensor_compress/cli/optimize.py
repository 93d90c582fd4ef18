"""``qtensor-compress optimize``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..qaoa.ansatz import Variation
from ..qaoa.history import check_suffix
from ..qaoa.objectives import OBJECTIVES, objective_named
from ..qaoa.optimizer import Course, method_for
from ..qaoa.problem import direction
from ..qaoa.search import METHODS
from .angle_input import AngleFlags
from .flags import RunFlags, flag, parse_list
from .job import on_root, protect_input, run_job
from .output import complain, is_root, listed, row, show, show_json
from .paths import check_writable
from .problem_input import DirectionFlag, ProblemArgument, ReadingFlags, RouteFlag, path_of
from .variation_input import VariationFlags

_PANEL = "Search"


def _ends(text: str | None, name: str) -> tuple[float, ...]:
    if len(ends := parse_list(text or "-inf,inf", float, name, "0,1.5")) != 2:
        raise typer.BadParameter(f"{name} takes a lower and an upper bound, such as 0,1.5, not {text!r}.")
    return tuple(ends)


def optimize(
    problem: ProblemArgument,
    objective: Annotated[str, flag("--objective", "NAME", _PANEL, f"{', '.join(OBJECTIVES)}. Default: mean.")] = "mean",
    alpha: Annotated[float | None, flag("--alpha", "A", _PANEL, "The share of CVaR. Default: 0.1.")] = None,
    gamma_bounds: Annotated[
        str | None, flag("--gamma-bounds", "LOW,HIGH", _PANEL, "Keep every γ within these.")
    ] = None,
    beta_bounds: Annotated[str | None, flag("--beta-bounds", "LOW,HIGH", _PANEL, "Keep every β within these.")] = None,
    frequencies: Annotated[int | None, flag("--frequencies", "Q", _PANEL, "Search only so many Fourier waves.")] = None,
    grow: Annotated[str | None, flag("--grow", "NAME", _PANEL, "Add layers one by one, by interp or fourier.")] = None,
    starts: Annotated[int, flag("--starts", "N", _PANEL, "Descend from so many starts. Default: 1.")] = 1,
    multi_angle: Annotated[
        bool, flag("--multi-angle", None, _PANEL, "End with an angle for each term and qubit.")
    ] = False,
    method: Annotated[
        str | None,
        flag("--method", "NAME", _PANEL, f"{', '.join(METHODS)}. Default: L-BFGS-B for the mean, or COBYLA."),
    ] = None,
    maximize: DirectionFlag = None,
    max_evaluations: Annotated[
        int | None, flag("--max-evaluations", "N", _PANEL, "Stop after this many. Default: 200 for each descent.")
    ] = None,
    history: Annotated[
        Path | None, typer.Option("--history", metavar="FILE", help="Keep every evaluation in a .json or .csv file.")
    ] = None,
    route: RouteFlag = "auto",
    *,
    reading: ReadingFlags,
    schedule: AngleFlags,
    variation: VariationFlags,
    flags: RunFlags,
) -> None:
    """Search for the angles with the best expected cost, CVaR or chance of the optimum."""
    protect_input(flags, path_of(problem), {"--history": history})
    file = on_root(flags, lambda: reading.load(problem))
    choices = variation.arguments(file.problem, flags, {"--history": history}) | {"route": route}
    p, maximize = schedule.p, direction(file.problem, maximize)
    angles = schedule.given(file.problem.qubits, free_depth=True) if schedule.named() else schedule.chosen(file, {})[0]
    if angles and p not in (None, len(angles[0])) and not grow:
        raise typer.BadParameter(f"--p is {p}, but --gamma and --beta have depth {len(angles[0])}.")
    start, ours = angles or (None, None), Variation.of(choices["mixer"], choices["initial"])
    final = Course.of(p, start[0], start[1], grow, starts, multi_angle).final(file.problem, ours)
    bounds = [_ends(gamma_bounds, "--gamma-bounds"), _ends(beta_bounds, "--beta-bounds")]
    bounded = bool(gamma_bounds or beta_bounds)
    goal = objective_named(objective, alpha, file.problem, ours, maximize, route)
    method = method_for(goal, method, bounded)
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
    search |= {"objective": objective, "alpha": alpha, "bounds": bounds if bounded else None, "starts": starts}
    search |= {"frequencies": frequencies, "grow": grow, "multi_angle": multi_angle}
    plan = qaoa.gradient_plan if METHODS[method].sloped else qaoa.plan if goal.has_gradient else qaoa.distribution_plan
    result = run_job(
        flags,
        partial(plan, file.problem, *final, **choices),
        partial(qaoa.optimize, file.problem, p, *start, **search, callback=record, **choices),
    )
    if result is None:
        return
    result.report.notes += file.notes

    if flags.json:
        fields = {"value": result.value, "qubits": file.problem.qubits, "gamma": result.gamma, "beta": result.beta}
        outcome = {"method": method, "maximize": maximize, "converged": result.converged, "message": result.message}
        outcome |= {"objective": objective}
        show_json(fields | outcome | result.report.as_dict() | {"history": result.history.as_dicts()})
    else:
        ending = "converged" if result.converged else f"not converged: {result.message}"
        show(
            row("maximum" if goal.sign > 0 else "minimum", f"{result.value:.8g} (from {result.history[0].value:.8g})"),
            *[row("objective", goal.title)] * (not goal.has_gradient),
            *(row(name, listed(getattr(result, name))) for name in ("gamma", "beta")),
            row("search", f"{method}, {len(result.history)} evaluations, {ending}"),
            str(result.report),
        )
