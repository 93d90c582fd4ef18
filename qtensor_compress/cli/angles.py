"""``qtensor-compress angles``."""

from typing import Annotated

import typer

from ..qaoa.angles import fixed_angles, from_qtensor, to_qtensor
from .flags import JsonFlag
from .output import listed, row, show, show_json
from .problem_input import BetaFlag, DepthFlag, GammaFlag, given_angles


def angles(
    p: DepthFlag = None,
    gamma: GammaFlag = None,
    beta: BetaFlag = None,
    theirs: Annotated[bool, typer.Option("--from-qtensor", help="--gamma and --beta are in QTensor's units.")] = False,
    json: JsonFlag = False,
) -> None:
    """The fixed angles of a depth, or given ones, in radians and in QTensor's units."""
    if given := given_angles(p, gamma, beta):
        ours = from_qtensor(*given) if theirs else given
    elif p is None or theirs:
        raise typer.BadParameter("Give --gamma and --beta, or --p alone for the published fixed angles.")
    else:
        ours = fixed_angles(p)
    units = {"radians": ours, "qtensor": to_qtensor(*ours)}
    if json:
        show_json({unit: dict(zip(("gamma", "beta"), pair, strict=True)) for unit, pair in units.items()})
        return
    for unit, (gammas, betas) in units.items():
        show(row(unit, f"gamma {listed(gammas, 10)}  beta {listed(betas, 10)}"))
