"""``qtensor-compress angles``."""

from typing import Annotated

import typer

from ..qaoa.angles import fixed_angles, from_qtensor, to_qtensor
from .angle_input import AngleFlags
from .flags import JsonFlag
from .output import listed, row, show, show_json


def angles(
    *,
    schedule: AngleFlags,
    theirs: Annotated[bool, typer.Option("--from-qtensor", help="--gamma and --beta are in QTensor's units.")] = False,
    json: JsonFlag = False,
) -> None:
    """The fixed angles of a depth, those of a schedule, or given ones, in radians and in QTensor's units."""
    given = schedule.given(None)
    if (given is None and schedule.p is None) or (theirs and schedule.gamma is None):
        raise typer.BadParameter("Give --gamma and --beta, or --p alone for the published fixed angles.")
    ours = from_qtensor(*given) if given and theirs else given or fixed_angles(schedule.p or 0)
    units = {"radians": ours, "qtensor": to_qtensor(*ours)}
    if json:
        show_json({unit: dict(zip(("gamma", "beta"), pair, strict=True)) for unit, pair in units.items()})
        return
    for unit, (gammas, betas) in units.items():
        show(row(unit, f"gamma {listed(gammas, 10)}  beta {listed(betas, 10)}"))
