"""``qtensor-compress energy --angles``."""

import math
from functools import partial
from pathlib import Path
from typing import Any

from .. import qaoa
from ..qaoa.batch import one_set
from ..readers import ProblemFile
from ..readers.angles import read_angles
from .flags import RunFlags
from .job import on_root, protect_input, run_job
from .output import listed, problem_row, row, show, show_json


def energy_batch(file: ProblemFile, angles: Path, named: dict[str, Any], flags: RunFlags) -> None:
    """Print the energy of each set of angles in a table. ``named`` are further arguments of ``energies``."""
    protect_input(flags, angles)
    gammas, betas, notes = on_root(flags, lambda: read_angles(angles))
    problem, multi_angle = file.problem, gammas.ndim == 3
    result = run_job(
        flags,
        partial(qaoa.plan, problem, *one_set(gammas[0], betas[0]), **named),
        partial(qaoa.energies, problem, gammas, betas, multi_angle=multi_angle, **named),
    )
    if result is None:
        return
    result.report.notes += [*file.notes, *notes]

    if flags.json:
        fields = {"value": result.value, "error_estimates": result.error_estimates, "gamma": gammas, "beta": betas}
        show_json(fields | {"qubits": problem.qubits} | result.report.as_dict())
        return
    rows = [row("set", f"{'energy':<15} {'error':<8} gamma  beta")]
    sets = zip(result.value, result.error_estimates, gammas, betas, strict=True)
    for number, (value, error, gamma, beta) in enumerate(sets, 1):
        doubt = "unknown" if math.isnan(error) else f"{error:.2g}"
        rows.append(row(str(number), f"{value:<15.8g} {doubt:<8} {listed(gamma)}  {listed(beta)}"))
    show(*rows, problem_row(problem, gammas.shape[1]), str(result.report))
