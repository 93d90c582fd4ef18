"""``qtensor-compress simulate``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..api.states import save
from ..units import format_bytes
from . import problem_input as given
from .angle_input import AngleFlags
from .flags import RunFlags
from .job import protect_input, run_job
from .output import problem_row, row, show, show_json
from .paths import check_writable
from .variation_input import VariationFlags


def simulate(
    problem: given.ProblemArgument,
    out: Annotated[Path, typer.Option("--out", metavar="FILE", help="Save the state here, for qtensor_compress.load.")],
    *,
    reading: given.ReadingFlags,
    schedule: AngleFlags,
    variation: VariationFlags,
    flags: RunFlags,
) -> None:
    """Compute a QAOA state, compressed if need be, and save it."""
    if flags.plan_only or flags.save_plan or flags.plan_file or flags.mpi:
        raise typer.BadParameter("A state is planned and kept in one process, so --mpi and plans do not apply.")
    protect_input(flags, given.path_of(problem), {"--out": out})
    check_writable(out)
    file = reading.load(problem)
    choices = variation.arguments(file.problem, flags, {"--out": out})
    angles, notes = schedule.chosen(file, choices)
    state: Any = run_job(flags, None, partial(qaoa.simulate, file.problem, *angles, **choices))
    save(out, state)
    state.report.notes += [*file.notes, *notes]

    if flags.json:
        fields = {"out": str(out), "nbytes": state.nbytes, "labels": file.problem.labels, "qubits": state.qubits}
        show_json(fields | {"gamma": angles[0], "beta": angles[1]} | state.report.as_dict())
    else:
        saved = row("saved", f"{out}, {format_bytes(state.nbytes)}")
        show(saved, problem_row(file.problem, len(angles[0])), str(state.report))
