"""The arguments that name a problem, for every QAOA command."""

from importlib import resources
from typing import Annotated

import networkx as nx
import typer

from ..qaoa.problem import Problem
from ..readers import PROBLEM_FORMATS, ProblemFile, read_problem

ProblemArgument = Annotated[
    str,
    typer.Argument(
        metavar="PROBLEM",
        help="An edge list, CSV, Gset, DIMACS, GraphML, QUBO, Ising, jsonterms or portfolio file, or "
        "sample:cubic22. For the independent sets of a graph, put mis: before it.",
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
DirectionFlag = Annotated[
    bool | None,
    typer.Option(
        "--maximize/--minimize", help="Default: maximise a cut, and minimise any other cost.", show_default=False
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


def load_problem(name: str, format: str | None, columns: str | None, repeats: str | None) -> ProblemFile:
    """Read a file, or for ``sample:NAME`` a graph that ships with the package."""
    if path_of(name) != name:
        return _independent_set(load_problem(path_of(name), format, columns, repeats))
    if not name.startswith("sample:"):
        return read_problem(name, format, columns=columns, repeats=repeats)
    folder = resources.files("qtensor_compress") / "samples"
    samples = {f"sample:{file.name.removesuffix('.edges')}": file for file in folder.iterdir()}
    if name not in samples:
        raise ValueError(f"There is no {name!r}. The samples are: {', '.join(sorted(samples))}.")
    with resources.as_file(samples[name]) as path:
        return read_problem(path, format, columns=columns, repeats=repeats)
