"""The flags that choose the mixer and the initial state, for every QAOA command."""

import dataclasses
import os
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..readers import read_circuit
from .flags import RunFlags, flag, parse_list
from .job import on_root, protect_input

_MIXERS = "x, x:W1,W2,..., xy-ring, xy-complete, xy:A-B,C-D,..., warm-start, grover"
_STATES = "plus, bits such as 0110, dicke:K, warm-start:C1,C2,..."
_PANEL = "Mixer and initial state"


@dataclasses.dataclass(frozen=True)
class VariationFlags:
    mixer: Annotated[
        str | None, flag("--mixer", "NAME", _PANEL, f"{_MIXERS}, or a circuit's file with one input. Default: x.")
    ] = None
    initial: Annotated[
        str | None, flag("--initial", "NAME", _PANEL, f"{_STATES}, or a circuit's file. Default: plus.")
    ] = None

    def arguments(
        self, problem: qaoa.Problem, flags: RunFlags, outputs: Mapping[str, Path | None] | None = None
    ) -> dict[str, Any]:
        """For the library's functions. ``outputs`` are as for ``protect_input``."""

        def choose(name: str, text: str | None, named: Callable[[str], Any], choices: str) -> Any:
            if text is None or (text in ("x", "plus") and choices.startswith(text)):
                return None
            if (found := named(text)) is not None:
                return found
            if not on_root(flags, lambda: os.path.exists(text)):
                raise typer.BadParameter(f"{name} is one of {choices}, or a circuit's file. There is no {text!r}.")
            protect_input(flags, text, outputs)
            return on_root(flags, lambda: read_circuit(text))

        return {
            "mixer": choose("--mixer", self.mixer, lambda text: _mixer(text, problem), _MIXERS),
            "initial": choose("--initial", self.initial, _initial, _STATES),
        }


def _mixer(text: str, problem: qaoa.Problem) -> Any:
    match text.split(":", 1):
        case ["x", weights]:
            return qaoa.x_mixer(parse_list(weights, float, "--mixer", "x:1,0.5,2"))
        case ["xy-ring" | "xy-complete"]:
            return qaoa.xy_mixer(text.removeprefix("xy-"))
        case ["xy", pairs]:
            labels = {str(label): label for label in problem.labels}
            return qaoa.xy_mixer([_pair(word.strip(), labels) for word in pairs.split(",")])
        case ["warm-start"]:
            return qaoa.warm_start_mixer()
        case ["grover"]:
            return qaoa.grover_mixer()
    return None


def _pair(word: str, labels: Mapping[str, Hashable]) -> tuple[Hashable, Hashable]:
    """A label may have dashes of its own."""
    longest = max(map(len, labels), default=0)
    cuts = [(word[:n], word[n + 1 :]) for n, character in enumerate(word[: longest + 1]) if character == "-"]
    if len(known := [cut for cut in cuts if labels.keys() >= {*cut}]) == 1:
        return labels[known[0][0]], labels[known[0][1]]
    if word.count("-") == 1:
        unknown = next(name for name in word.split("-") if name not in labels)
        raise typer.BadParameter(f"The pair {word!r} of --mixer names {unknown!r}, which is not among the labels.")
    raise typer.BadParameter(f"A pair of --mixer is two of the problem's labels, as in xy:0-1,1-2, not {word!r}.")


def _initial(text: str) -> Any:
    match text.split(":", 1):
        case [bits] if bits and not bits.strip("01"):
            return bits
        case ["dicke", ones]:
            if not ones.isdecimal():
                raise typer.BadParameter(f"--initial dicke takes the number of ones, as in dicke:3, not {ones!r}.")
            return qaoa.dicke(int(ones))
        case ["warm-start", relaxed]:
            return qaoa.warm_start(parse_list(relaxed, float, "--initial", "warm-start:0.2,0.9,0.5"))
    return None
