"""``qtensor-compress sample``."""

import codecs
import csv
import dataclasses
from collections import Counter
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..atomic import replacing
from ..circuits.circuit import Circuit
from ..readers import CIRCUIT_FORMATS, PROBLEM_FORMATS, ProblemFile, read_circuit
from ..readers.formats import read_circuit_or_terms
from .angle_input import AngleFlags
from .circuit_input import ParametersFlag
from .flags import RunFlags, flag
from .job import on_root, protect_input, run_job
from .output import row, show, show_json
from .paths import check_writable
from .problem_input import PANEL, ReadingFlags, path_of
from .sample_circuit import sample_circuit
from .variation_input import VariationFlags

_DEFAULT_SHOTS, _COMMONEST = 1000, 10
_FORMATS = (*CIRCUIT_FORMATS, *PROBLEM_FORMATS)


@dataclasses.dataclass(frozen=True)
class SourceFlags(ReadingFlags):
    format: Annotated[
        str | None, flag("--format", "NAME", PANEL, f"One of {', '.join(_FORMATS)}. Default: by content.")
    ] = None


def sample(
    source: Annotated[
        str,
        typer.Argument(metavar="CIRCUIT|PROBLEM", help="A circuit's file; or, with angles, a problem as for energy."),
    ],
    parameters: ParametersFlag = None,
    shots: Annotated[
        int | None, typer.Option("--shots", metavar="N", help=f"How many to draw. Default: {_DEFAULT_SHOTS}.")
    ] = None,
    bits: Annotated[
        str | None, typer.Option("--bits", metavar="0110,1001", help="Draw nothing: give these strings' probabilities.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Save every shot as CSV, with any cost.")
    ] = None,
    *,
    reading: SourceFlags,
    schedule: AngleFlags,
    variation: VariationFlags,
    flags: RunFlags,
) -> None:
    """Draw bit strings from a circuit, or from a QAOA state with their costs. Bit 0 is leftmost."""
    if bits is not None and (shots is not None or output is not None):
        raise typer.BadParameter("--bits draws nothing, so it goes with neither --shots nor --output.")
    protect_input(flags, path_of(source), {"--output": output})
    if (format := reading.format) is not None and format not in _FORMATS:
        raise ValueError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}.")
    given = {"--mixer": variation.mixer, "--initial": variation.initial}
    of_problem = [*schedule.named(), *(name for name, value in given.items() if value is not None), *reading.named()]
    of_problem += [source] * source.startswith(("sample:", "mis:")) + [f"--format {format}"] * (
        format in PROBLEM_FORMATS
    )
    of_circuit = ["--parameters"] * (parameters is not None) + [f"--format {format}"] * (format in CIRCUIT_FORMATS)
    if of_problem and of_circuit:
        raise typer.BadParameter(f"{of_problem[0]} is for a problem, but {of_circuit[0]} is for a circuit.")

    def load() -> ProblemFile | Circuit:
        if of_problem:
            return reading.load(source)
        return read_circuit(source, format) if of_circuit else read_circuit_or_terms(source)

    file, shots = on_root(flags, load), _DEFAULT_SHOTS if shots is None else shots
    if output is not None:
        on_root(flags, lambda: check_writable(output))
    if isinstance(file, Circuit):
        if bits is not None:
            raise typer.BadParameter("For the probabilities of a circuit's strings, use amplitude --bits.")
        sample_circuit(file, parameters, shots, output, flags)
        return
    choices = variation.arguments(file.problem, flags, {"--output": output})
    angles, notes = schedule.chosen(file, choices)
    job, strings = (file.problem, *angles), [] if bits is None else bits.replace(",", " ").split() or [""]
    run = partial(qaoa.probability, *job, strings) if strings else partial(qaoa.sample, *job, shots)
    result: Any = run_job(flags, partial(qaoa.sample_plan, *job, **choices), partial(run, **choices))
    if result is None:
        return
    result.report.notes += [*file.notes, *notes]

    if isinstance(result, qaoa.Samples):
        strings, costs, values = result.strings, result.costs, float(result.costs.mean())
        lines = _summary(strings, result)
        if output is not None:
            on_root(flags, lambda: _save(output, strings, result))
    else:
        costs, values = file.problem.cost(strings), result.value
        lines = [
            row("probability", f"{x:<14.7g} {s}  cost {c:.8g}") for x, s, c in zip(values, strings, costs, strict=True)
        ]
    if flags.json:
        fields = {"value": values, "bits": strings, "costs": costs, "labels": file.problem.labels}
        if (problem := file.problem).variables:
            variables = {str(name): own for name, own in problem.decode(strings).items()}
            fields |= {"variables": variables, "feasible": problem.feasible(strings), "maximize": problem.maximize}
        show_json(
            fields | {"qubits": file.problem.qubits, "gamma": angles[0], "beta": angles[1]} | result.report.as_dict()
        )
    else:
        show(*lines, str(result.report))


def _summary(strings: list[str], samples: qaoa.Samples) -> list[str]:
    costs, shots = samples.costs, len(strings)
    cost_of = dict(zip(strings, costs.tolist(), strict=True))
    doubt = f" ± {costs.std(ddof=1) / shots**0.5:.2g}" if shots > 1 else ""
    commonest = [(string, count) for string, count in Counter(strings).most_common(_COMMONEST) if count > 1]
    return [
        row("mean cost", f"{costs.mean():.6g}{doubt} from {shots} shots, {len(cost_of)} distinct"),
        row("highest", f"{strings[costs.argmax()]}  cost {costs.max():.8g}"),
        row("lowest", f"{strings[costs.argmin()]}  cost {costs.min():.8g}"),
        *_model_rows(samples),
        *(row(f"{count} times", f"{string}  cost {cost_of[string]:.8g}") for string, count in commonest),
    ]


def _model_rows(samples: qaoa.Samples) -> list[str]:
    if not samples.problem.variables:
        return []
    best = " ".join(f"{name}={value:.8g}" for name, value in (samples.best or {}).items())
    feasible = [row("feasible", f"{samples.feasible.sum()} shots")] if samples.problem.constraints else []
    return feasible + [row("best", best)] * bool(best)


def _save(path: Path, strings: list[str], samples: qaoa.Samples) -> None:
    """A model's variables follow the cost, in a column each."""
    columns: list[tuple[Any, Any]] = [("bits", strings), ("cost", samples.costs.tolist())]
    if samples.problem.constraints:
        columns.append(("feasible", samples.feasible.astype(int)))
    if samples.problem.variables:
        columns += samples.variables.items()
    names, values = zip(*columns, strict=True)
    with replacing(path) as file:
        csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n").writerows(
            chain([names], zip(*values, strict=True))
        )
