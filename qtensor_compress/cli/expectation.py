"""``qtensor-compress expectation``."""

from functools import partial
from typing import Annotated, Any

import typer

from ..api import expectations as api
from ..readers import read_circuit
from ..readers.objects.conversion import as_observable
from .circuit_input import CircuitArgument, CircuitFormatFlag, ParametersFlag, circuit_row, parameter_values
from .flags import RunFlags
from .job import on_root, protect_input, run_job
from .output import row, show, show_json
from .problem_input import RouteFlag


def expectation(
    circuit: CircuitArgument,
    observable: Annotated[
        list[str],
        typer.Option(
            "--observable",
            metavar="TEXT",
            help='Such as "0.5 X0 Z3 - Y2", or a file with a term on each line. Repeat the flag for several.',
        ),
    ],
    parameters: ParametersFlag = None,
    format: CircuitFormatFlag = None,
    route: RouteFlag = "auto",
    terms: Annotated[bool, typer.Option("--terms", help="Also print each term's share of the value.")] = False,
    gradient: Annotated[bool, typer.Option("--gradient", help="Also print the derivative by every input.")] = False,
    *,
    flags: RunFlags,
) -> None:
    """The expectation value of a sum of Pauli strings in a circuit's final state."""
    if gradient and (terms or len(observable) > 1):
        raise typer.BadParameter("--gradient takes one --observable, and does not go with --terms.")
    for source in (str(circuit), *observable):
        protect_input(flags, source)
    loaded, observables = on_root(flags, lambda: (read_circuit(circuit, format), [*map(as_observable, observable)]))
    if gradient and not loaded.parameters:
        raise typer.BadParameter("--gradient needs a circuit with parameters, which are the inputs of OpenQASM 3.")
    values, several = parameter_values(loaded, parameters), len(observables) > 1
    job = (loaded, observables if several else observables[0], values)
    plan, run = (api.gradient_plan, api.gradient) if gradient else (api.expectation_plan, api.expectation)
    result: Any = run_job(flags, partial(plan, *job, route=route), partial(run, *job, route=route))
    if result is None:
        return

    shares = [
        [{"term": term.name, "value": float(share)} for term, share in zip(one.terms, own, strict=True)]
        for one, own in (zip(observables, result.terms if several else [result.terms], strict=True) if terms else ())
    ]
    names = [*map(str, loaded.parameters)]
    slopes = dict(zip(names, result.derivatives, strict=True)) if gradient else {}
    if flags.json:
        fields = {"value": result.value, "qubits": loaded.qubits, "parameters": dict(zip(names, values, strict=True))}
        fields |= {"derivatives": slopes} if gradient else {"terms": shares if several else shares[0]} if terms else {}
        show_json(fields | result.report.as_dict())
        return
    rows = []
    for place, value in enumerate(result.value if several else [result.value]):
        rows.append(row("expectation", f"{value:<14.8g} {observable[place]}" if several else f"{value:.8g}"))
        rows += [row("term", f"{term['value']:<14.7g} {term['term']}") for term in (shares[place] if terms else ())]
    rows += [row("derivative", f"{slope:<14.7g} {name}") for name, slope in slopes.items()]
    show(*rows, circuit_row(loaded), str(result.report))
