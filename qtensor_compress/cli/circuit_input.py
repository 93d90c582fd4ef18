"""The arguments that name a circuit and its parameters, for every command that takes one."""

import re
from pathlib import Path
from typing import Annotated

import typer

from ..circuits.circuit import Circuit
from ..readers import CIRCUIT_FORMATS
from .flags import parse_list
from .output import row

CircuitArgument = Annotated[Path, typer.Argument(metavar="CIRCUIT", help="An OpenQASM 2 or 3, qsim or GRCS file.")]
CircuitFormatFlag = Annotated[
    str | None,
    typer.Option("--format", metavar="NAME", help=f"One of {', '.join(CIRCUIT_FORMATS)}. Default: by content."),
]
ParametersFlag = Annotated[
    str | None,
    typer.Option("--parameters", metavar="A,B", help="Values of the circuit's inputs: in order, or as in theta=0.3."),
]


def parameter_values(circuit: Circuit, text: str | None) -> list[float]:
    names, example = ", ".join(map(str, circuit.parameters[:8])), "0.3,0.7 or theta=0.3,phi=0.7"
    if text is None and circuit.parameters:
        raise typer.BadParameter(f"Give --parameters for the circuit's {len(circuit.parameters)} inputs: {names}.")
    if text is None or "=" not in text:
        return list(circuit.values(parse_list(text or "", float, "--parameters", example)).tolist())
    pairs = parse_list(re.sub(r"\s*=\s*", "=", text), _named, "--parameters", example)
    if len(dict(pairs)) < len(pairs):
        raise typer.BadParameter("--parameters names an input twice.")
    return list(circuit.values(dict(pairs)).tolist())


def _named(word: str) -> tuple[str, float]:
    name, value = word.split("=")
    return name, float(value)


def circuit_row(circuit: Circuit) -> str:
    return row("circuit", f"{circuit.qubits} qubits, {len(circuit.gates)} gates")
