"""``qtensor-compress amplitude``."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from .. import circuits
from ..atomic import replacing
from ..readers import read_circuit
from .circuit_input import CircuitArgument, CircuitFormatFlag, ParametersFlag, circuit_row, parameter_values
from .flags import RunFlags, parse_list
from .job import on_root, protect_input, run_job
from .output import row, show, show_json
from .paths import check_writable

_SHOWN_VALUES = 32
#: A larger batch is never spelled out in JSON, where it takes forty bytes a value.
_JSON_OPEN_QUBITS = 20
_FOREIGN_SUFFIXES = (".npz", ".json", ".csv", ".txt", ".h5", ".mat")


def amplitude(
    circuit: CircuitArgument,
    bits: Annotated[
        str | None,
        typer.Option("--bits", metavar="0110,1011", help="One string or several, qubit 0 leftmost. Default: zeros."),
    ] = None,
    open: Annotated[
        str | None, typer.Option("--open", metavar="0,3", help="Qubits to leave open, for a batch. 2-5 is a range.")
    ] = None,
    parameters: ParametersFlag = None,
    format: CircuitFormatFlag = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="FILE", help="Save the batch: dense in a .npy file, under any other name compressed."
        ),
    ] = None,
    *,
    flags: RunFlags,
) -> None:
    """Amplitudes of a circuit for given bit strings, or a batch of them over open qubits."""
    protect_input(flags, circuit, {"--out": out})
    opened = [qubit for span in parse_list(open or "", _span, "--open", "0,3 or 2-5") for qubit in span]
    strings = (bits or "").replace(",", " ").split()
    several = strings if len(strings) > 1 else []
    if several and (opened or (out is not None and out.suffix.lower() != ".npy")):
        raise typer.BadParameter("Several strings in --bits do not go with --open, and --out saves them only as .npy.")
    if out is not None:
        if out.suffix.lower() in _FOREIGN_SUFFIXES:
            raise typer.BadParameter(f"--out writes .npy or a compressed tensor, not {out.suffix}.")
        on_root(flags, lambda: check_writable(out))
    elif flags.json and not flags.plan_only and len(opened) > _JSON_OPEN_QUBITS:
        raise typer.BadParameter(f"JSON holds at most 2^{_JSON_OPEN_QUBITS} amplitudes. Add --out to save the batch.")
    packed = out is not None and out.suffix.lower() != ".npy"

    loaded = on_root(flags, lambda: read_circuit(circuit, format))
    job: dict[str, Any] = {"bits": several or (strings[0] if strings else bits), "open": opened}
    job |= {"parameters": parameter_values(loaded, parameters)} | ({"compressed_result": True} if packed else {})
    result = run_job(flags, partial(circuits.plan, loaded, **job), partial(circuits.amplitude, loaded, **job))
    if result is None:
        return
    if out is not None:
        on_root(flags, lambda: _save(out, result.value, packed))

    values = None if packed else np.ravel(result.value)
    if flags.json:
        listed = values is not None and len(opened) <= _JSON_OPEN_QUBITS
        pairs = np.column_stack([values.real, values.imag]) if values is not None and listed else None
        fields = {"value": pairs, "qubits": loaded.qubits, "open": opened, "out": out and str(out)}
        show_json(fields | result.report.as_dict())
    else:
        show(
            *([] if values is None else _value_rows(values, opened, several)),
            *([] if out is None else [row("saved", str(out))]),
            circuit_row(loaded),
            str(result.report),
        )


def _span(word: str) -> range:
    first, dash, last = word.partition("-")
    span = range(int(first), int(last if dash else first) + 1)
    if not 0 < span.stop - span.start <= circuits.circuit.MAX_QUBITS:
        raise ValueError(word)
    return span


def _save(path: Path, value: Any, packed: bool) -> None:
    if packed:
        from ..storage.files import save

        save(path, value)
    else:
        with replacing(path) as file:
            np.save(file, value, allow_pickle=False)


def _value_rows(values: Any, opened: list[int], strings: list[str]) -> list[str]:
    if strings:
        pairs = zip(strings, map(complex, values), strict=True)
        rows = [row(string, f"{value:<+32.7g} {abs(value) ** 2:.7g}") for string, value in pairs]
        return [row("amplitudes", "each with its probability"), *rows]
    shown = [complex(value) for value in values[:_SHOWN_VALUES]]
    if not opened:
        return [row("amplitude", f"{shown[0]:.7g}"), row("probability", f"{abs(shown[0]) ** 2:.7g}")]
    rows = [row("amplitudes", f"over qubits {', '.join(map(str, opened))}, each with its probability")]
    rows += [row(f"{i:0{len(opened)}b}", f"{value:<+32.7g} {abs(value) ** 2:.7g}") for i, value in enumerate(shown)]
    if len(values) > len(shown):
        rows.append(row("...", f"{len(values) - len(shown):,} more; --out saves them all"))
    return rows
