"""``qtensor-compress sample CIRCUIT``."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from ..api.expectations import sample, sample_plan
from ..atomic import replacing
from ..circuits.circuit import Circuit
from .circuit_input import circuit_row, parameter_values
from .flags import RunFlags
from .job import on_root, run_job
from .output import row, show, show_json

_COMMONEST = 16


def sample_circuit(circuit: Circuit, parameters: str | None, shots: int, output: Path | None, flags: RunFlags) -> None:
    values = parameter_values(circuit, parameters)
    result: Any = run_job(
        flags,
        partial(sample_plan, circuit, values),
        partial(sample, circuit, shots, values),
    )
    if result is None:
        return
    strings = [*result.strings]
    if output is not None:
        on_root(flags, lambda: _save(output, strings))
    counts = Counter(sorted(strings)).most_common()
    if flags.json:
        show_json({"bits": strings, "counts": dict(counts), "qubits": circuit.qubits} | result.report.as_dict())
        return
    rows = [row("shots", f"{shots}, {len(counts)} distinct")]
    rows += [row(f"{count} times" if count > 1 else "once", string) for string, count in counts[:_COMMONEST]]
    if len(counts) > _COMMONEST:
        rows.append(row("...", f"{len(counts) - _COMMONEST:,} more; --output saves every shot"))
    show(*rows, circuit_row(circuit), str(result.report))


def _save(path: Path, strings: list[str]) -> None:
    with replacing(path) as file:
        file.writelines(f"{line}\n".encode() for line in ("bits", *strings))
