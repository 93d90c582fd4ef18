"""``qtensor-compress sample``."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import qaoa
from ..atomic import replacing
from .flags import RunFlags
from .job import on_root, protect_input, run_job
from .output import row, show, show_json
from .paths import check_writable
from .problem_input import (
    BetaFlag,
    ColumnsFlag,
    DepthFlag,
    FormatFlag,
    GammaFlag,
    ProblemArgument,
    RepeatsFlag,
    choose_angles,
    load_problem,
)

_DEFAULT_SHOTS, _COMMONEST = 1000, 10


def sample(
    problem: ProblemArgument,
    p: DepthFlag = None,
    gamma: GammaFlag = None,
    beta: BetaFlag = None,
    format: FormatFlag = None,
    columns: ColumnsFlag = None,
    repeats: RepeatsFlag = None,
    shots: Annotated[
        int | None, typer.Option("--shots", metavar="N", help=f"How many to draw. Default: {_DEFAULT_SHOTS}.")
    ] = None,
    bits: Annotated[
        str | None, typer.Option("--bits", metavar="0110,1001", help="Draw nothing: give these strings' probabilities.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Save every shot and its cost as CSV.")
    ] = None,
    *,
    flags: RunFlags,
) -> None:
    """Draw bit strings from a QAOA state, with their costs. Qubit 0 is the leftmost bit."""
    if bits is not None and (shots is not None or output is not None):
        raise typer.BadParameter("--bits draws nothing, so it goes with neither --shots nor --output.")
    protect_input(flags, problem, {"--output": output})
    file = on_root(flags, lambda: load_problem(problem, format, columns, repeats))
    angles, notes = choose_angles(file, p, gamma, beta)
    if output is not None:
        on_root(flags, lambda: check_writable(output))
    job, strings = (file.problem, *angles), [] if bits is None else bits.replace(",", " ").split() or [""]
    run = (
        partial(qaoa.probability, *job, strings)
        if strings
        else partial(qaoa.sample, *job, _DEFAULT_SHOTS if shots is None else shots)
    )
    result: Any = run_job(flags, partial(qaoa.sample_plan, *job), run)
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
        *(row(f"{count} times", f"{string}  cost {cost_of[string]:.8g}") for string, count in commonest),
    ]


def _save(path: Path, strings: list[str], samples: qaoa.Samples) -> None:
    with replacing(path) as file:
        file.write(b"bits,cost\n")
        file.writelines(f"{s},{cost}\n".encode() for s, cost in zip(strings, samples.costs.tolist(), strict=True))
