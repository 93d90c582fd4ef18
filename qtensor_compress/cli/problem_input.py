"""The arguments that name a problem, for every QAOA command."""

import dataclasses
from importlib import resources
from typing import Annotated, Any

import networkx as nx
import typer

from ..qaoa.problem import Problem
from ..readers import PROBLEM_FORMATS, ProblemFile, read_problem
from .flags import flag

PANEL = "Reading the problem"
ProblemArgument = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="The file of a graph, a QUBO, an Ising model, an LP model or a portfolio; or sample:cubic22. For the "
        "independent sets of a graph, put mis: before it.",
    ),
]
RouteFlag = Annotated[
    str, typer.Option("--route", metavar="NAME", help="cones (light cones), state (the whole state) or auto.")
]
DirectionFlag = Annotated[
    bool | None,
    typer.Option(
        "--maximize/--minimize", help="Default: as an LP file says; else maximise only a cut.", show_default=False
    ),
]


def path_of(name: str) -> str:
    return name.removeprefix("mis:")


def _independent_set(file: ProblemFile) -> ProblemFile:
    problem, graph = file.problem, nx.empty_graph(file.problem.labels)
    if any(len(qubits) != 2 for _, qubits in problem.terms) or (problem.terms and not any(problem.term_constants)):
        raise ValueError("mis: takes a graph, but this file holds another cost.")
    graph.add_edges_from((problem.labels[u], problem.labels[v]) for _, (u, v) in problem.terms)
    weighted = ["An independent set takes no notice of the edges' weights."] * bool({*problem.term_constants} - {0.5})
    return ProblemFile(Problem.independent_set(graph), notes=(*file.notes, *weighted))


@dataclasses.dataclass(frozen=True)
class ReadingFlags:
    """The arguments of ``read_problem``."""

    format: Annotated[
        str | None, flag("--format", "NAME", PANEL, f"One of {', '.join(PROBLEM_FORMATS)}. Default: by content.")
    ] = None
    columns: Annotated[
        str | None,
        flag("--columns", "U,V,W", PANEL, "The two vertices and the weight, if any: names, or positions from 1."),
    ] = None
    repeats: Annotated[
        str | None, flag("--repeats", "RULE", PANEL, "How an edge that is listed again counts: once or sum.")
    ] = None
    penalty: Annotated[
        str | None, flag("--penalty", "W", PANEL, "Add an LP file's constraints to its cost: a weight, or auto.")
    ] = None
    variable_bits: Annotated[
        int | None, flag("--variable-bits", "N", PANEL, "The most qubits for an integer or continuous variable.")
    ] = None

    def named(self) -> list[str]:
        """The flags that are given, and that only a problem has."""
        given = (name for name, value in vars(self).items() if value is not None and name != "format")
        return [f"--{name.replace('_', '-')}" for name in given]

    def load(self, name: str) -> ProblemFile:
        """Read a file, or for ``sample:NAME`` a graph that ships with the package."""
        if path_of(name) != name:
            return _independent_set(self._load(path_of(name)))
        return self._load(name)

    def _load(self, name: str) -> ProblemFile:
        try:
            penalty = self.penalty if self.penalty in (None, "auto") else float(str(self.penalty))
        except ValueError:
            raise typer.BadParameter(f"--penalty takes a weight such as 2.5, or auto, not {self.penalty!r}.") from None
        arguments: dict[str, Any] = vars(self) | {"penalty": penalty}
        if not name.startswith("sample:"):
            return read_problem(name, **arguments)
        folder = resources.files("qtensor_compress") / "samples"
        samples = {f"sample:{file.name.removesuffix('.edges')}": file for file in folder.iterdir()}
        if name not in samples:
            raise ValueError(f"There is no {name!r}. The samples are: {', '.join(sorted(samples))}.")
        with resources.as_file(samples[name]) as path:
            return read_problem(path, **arguments)
