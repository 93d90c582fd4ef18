"""The flags that give the angles, for every QAOA command."""

import dataclasses
from collections import Counter
from typing import Annotated, Any

import typer

from .. import qaoa
from ..qaoa.angles import Angles, check_angles
from ..readers import ProblemFile
from .flags import flag, parse_list

_PANEL = "Angles"
_SCHEDULES = "fixed:DEGREE, sk, ramp:GAMMA,BETA, or of --gamma and --beta interp or fourier"


@dataclasses.dataclass(frozen=True)
class AngleFlags:
    p: Annotated[
        int | None, flag("--p", "P", _PANEL, "The depth. Alone, it gives the published fixed angles, or a guess.")
    ] = None
    gamma: Annotated[
        str | None, flag("--gamma", "A,B", _PANEL, "Cost angles in radians: exp(-iγC). For rows of them, 'A,B;C,D'.")
    ] = None
    beta: Annotated[
        str | None, flag("--beta", "A,B", _PANEL, "Mixer angles in radians: exp(-iβΣX). Rows are as for --gamma.")
    ] = None
    schedule: Annotated[str | None, flag("--schedule", "NAME", _PANEL, f"Angles of depth --p: {_SCHEDULES}.")] = None

    def named(self) -> list[str]:
        """The flags that are given."""
        return [f"--{name}" for name, value in vars(self).items() if value is not None]

    def _listed(self) -> Angles | None:
        if self.gamma is None and self.beta is None:
            return None
        if self.gamma is None or self.beta is None:
            raise typer.BadParameter("Give either --p, or both --gamma and --beta.")
        gammas, betas = _layers(self.gamma, "--gamma", "0.4,0.8"), _layers(self.beta, "--beta", "0.5,0.3")
        if not gammas and not betas:
            raise typer.BadParameter("--gamma and --beta need at least one angle each.")
        return check_angles(gammas, betas, rows=True)

    def given(self, qubits: int | None, free_depth: bool = False) -> Angles | None:
        """Those of the lists or of the schedule, if any. With ``free_depth`` the caller has a use for ``--p``."""
        listed = self._listed()
        if self.schedule is None:
            if listed and self.p is not None and not free_depth:
                raise typer.BadParameter("Give either --p, or both --gamma and --beta.")
            return listed
        if self.p is None:
            raise typer.BadParameter("--schedule needs the depth --p.")
        match self.schedule.split(":", 1), listed:
            case ["interp" | "fourier" as name], (gamma, beta):
                return (qaoa.interp if name == "interp" else qaoa.fourier)(gamma, beta, self.p)
            case ["fixed", degree], None if degree.isdecimal():
                return qaoa.fixed_angles(self.p, int(degree))
            case ["sk", count], None if count.isdecimal():
                return qaoa.sk_angles(self.p, int(count))
            case ["sk"], None:
                if qubits is None:
                    raise typer.BadParameter("Without a problem, --schedule sk needs its qubits, as in sk:20.")
                return qaoa.sk_angles(self.p, qubits)
            case ["ramp", ends], None if len(tops := parse_list(ends, float, "--schedule", "ramp:0.8,0.6")) == 2:
                return qaoa.linear_ramp(self.p, *tops)
        lists = "with" if listed else "without"
        raise typer.BadParameter(f"--schedule is {_SCHEDULES}, not {self.schedule!r} {lists} --gamma and --beta.")

    def chosen(self, file: ProblemFile, variation: dict[str, Any]) -> tuple[Angles, list[str]]:
        """The angles that the flags give, or else those of the file, and any notes on them."""
        if given := self.given(file.problem.qubits):
            return given, []
        if self.p is not None:
            notes = ["The fixed angles are meant for unweighted 3-regular graphs, which this problem is not."]
            others = ["The fixed angles are meant for the X mixer and the even superposition."]
            return qaoa.fixed_angles(self.p), notes * (not _is_cubic(file.problem)) + others * any(variation.values())
        if file.gamma is None or file.beta is None:
            raise typer.BadParameter("Give the angles: --p for the published fixed ones, or --gamma and --beta.")
        return (file.gamma, file.beta), []


def _layers(text: str, name: str, example: str) -> list[Any]:
    """With semicolons, each layer is a row."""
    if ";" not in text:
        return parse_list(text, float, name, example)
    return [parse_list(row, float, name, "0.1,0.2;0.3,0.4") for row in text.strip().removesuffix(";").split(";")]


def _is_cubic(problem: qaoa.Problem) -> bool:
    degrees = Counter(qubit for _, qubits in problem.terms for qubit in qubits)
    return set(problem.term_constants) == {0.5} and set(degrees.values()) == {3}
