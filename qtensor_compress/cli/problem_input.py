"""The arguments that name a problem and its angles, for every QAOA command."""

from collections import Counter
from importlib import resources
from typing import Annotated

import typer

from ..qaoa.angles import Angles, check_angles, fixed_angles
from ..qaoa.problem import Problem
from ..readers import PROBLEM_FORMATS, ProblemFile, read_problem
from .flags import parse_list

ProblemArgument = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="An edge list, CSV, Gset, DIMACS, GraphML, QUBO, Ising or jsonterms file, or sample:cubic22.",
    ),
]
RouteFlag = Annotated[
    str, typer.Option("--route", metavar="NAME", help="cones (light cones), state (the whole state) or auto.")
]
FormatFlag = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help=f"One of {', '.join(PROBLEM_FORMATS)}. Default: by content."),
]
ColumnsFlag = Annotated[
    str | None,
    typer.Option(
        "--columns", metavar="U,V,W", help="The two vertices and the weight, if any: names, or positions from 1."
    ),
]
RepeatsFlag = Annotated[
    str | None, typer.Option("--repeats", metavar="RULE", help="How an edge that is listed again counts: once or sum.")
]
DepthFlag = Annotated[
    int | None, typer.Option("--p", metavar="P", help="Use the published fixed angles of this depth, 1 to 11.")
]
GammaFlag = Annotated[str | None, typer.Option("--gamma", metavar="A,B", help="Cost angles in radians: exp(-iγC).")]
BetaFlag = Annotated[str | None, typer.Option("--beta", metavar="A,B", help="Mixer angles in radians: exp(-iβΣX).")]
DirectionFlag = Annotated[
    bool | None,
    typer.Option(
        "--maximize/--minimize", help="Default: maximise a cut, and minimise any other cost.", show_default=False
    ),
]


def load_problem(name: str, format: str | None, columns: str | None, repeats: str | None) -> ProblemFile:
    """Read a file, or for ``sample:NAME`` a graph that ships with the package."""
    if not name.startswith("sample:"):
        return read_problem(name, format, columns=columns, repeats=repeats)
    folder = resources.files("qtensor_compress") / "samples"
    samples = {f"sample:{file.name.removesuffix('.edges')}": file for file in folder.iterdir()}
    if name not in samples:
        raise ValueError(f"There is no {name!r}. The samples are: {', '.join(sorted(samples))}.")
    with resources.as_file(samples[name]) as path:
        return read_problem(path, format, columns=columns, repeats=repeats)


def given_angles(p: int | None, gamma: str | None, beta: str | None) -> Angles | None:
    """Those of ``--gamma`` and ``--beta``, or ``None`` without either."""
    if gamma is None and beta is None:
        return None
    if gamma is None or beta is None or p is not None:
        raise typer.BadParameter("Give either --p, or both --gamma and --beta.")
    gammas, betas = parse_list(gamma, float, "--gamma", "0.4,0.8"), parse_list(beta, float, "--beta", "0.5,0.3")
    if not gammas and not betas:
        raise typer.BadParameter("--gamma and --beta need at least one angle each.")
    return check_angles(gammas, betas)


def choose_angles(file: ProblemFile, p: int | None, gamma: str | None, beta: str | None) -> tuple[Angles, list[str]]:
    """The angles that the flags give, or else those of the file, and any notes on them."""
    if given := given_angles(p, gamma, beta):
        return given, []
    if p is not None:
        note = "The fixed angles are meant for unweighted 3-regular graphs, which this problem is not."
        return fixed_angles(p), [] if _is_cubic(file.problem) else [note]
    if file.gamma is None or file.beta is None:
        raise typer.BadParameter("Give the angles: --p for the published fixed ones, or --gamma and --beta.")
    return (file.gamma, file.beta), []


def _is_cubic(problem: Problem) -> bool:
    degrees = Counter(qubit for _, qubits in problem.terms for qubit in qubits)
    return set(problem.term_constants) == {0.5} and set(degrees.values()) == {3}
