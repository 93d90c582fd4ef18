"""Anyone's circuits and observables, as ours."""

import os
from collections.abc import Mapping
from typing import Any

from ...circuits.circuit import Circuit
from ...circuits.observable import Observable
from ...names import is_from
from ...qaoa.ansatz import observable_of
from ..formats import read_circuit
from ..observables import read_observable
from .cirq_objects import cirq_observable, from_cirq
from .problem_objects import as_problem, is_problem
from .qiskit_objects import from_qiskit, qiskit_observable
from .qtree_objects import from_qtree, qtree_gates


def as_circuit(source: Any) -> Circuit:
    """One of our circuits as it is, a path read, or a circuit of Qiskit's, Cirq's or QTensor's converted."""
    if isinstance(source, Circuit):
        return source
    if isinstance(source, str | os.PathLike):
        return read_circuit(source)
    if is_from(source, "qiskit", "QuantumCircuit"):
        return from_qiskit(source)
    if is_from(source, "cirq", "AbstractCircuit"):
        return from_cirq(source)
    if (gates := qtree_gates(source)) is not None:
        return from_qtree(gates)
    if hasattr(source, "builder") and hasattr(type(source), "circuit"):
        return _from_composer(source)
    raise not_a_circuit(source)


def as_observable(source: Any, circuit: Any = None) -> Observable:
    """One observable. ``circuit``, as the user gave it, orders Cirq's qubits and checks the width of Qiskit's."""
    if is_problem(source):
        return observable_of(as_problem(source))
    if isinstance(source, Observable | Mapping):
        return Observable.of(source)
    if isinstance(source, str):
        return _from_text_or_path(source)
    if isinstance(source, os.PathLike):
        return read_observable(source)
    if is_from(source, "qiskit", "SparsePauliOp", "Pauli", "SparseObservable"):
        if circuit is not None and source.num_qubits != (width := _width(circuit)):
            raise ValueError(
                f"The observable has {source.num_qubits} qubits, but the circuit has {width}. For a transpiled "
                "circuit, pass observable.apply_layout(circuit.layout)."
            )
        return qiskit_observable(source)
    if is_from(source, "cirq", "PauliSum", "PauliString"):
        if not is_from(circuit, "cirq", "AbstractCircuit"):
            raise TypeError(
                "A Cirq observable names qubits that only a Cirq circuit can number. Pass that circuit itself, or "
                "write the observable by numbers, as in 0.5 X0 Z3."
            )
        return cirq_observable(source, sorted(circuit.all_qubits()))
    raise TypeError(
        "An observable is text such as '0.5 X0 Z3 - Y2', a mapping, a path, a problem, a graph, a SparsePauliOp or a "
        f"Cirq PauliSum, not {type(source).__name__}."
        + " A list holds several observables: join the terms of one in a mapping."
        * isinstance(source, list | tuple)
    )


def not_a_circuit(source: object) -> TypeError:
    """The error for an object that is none of the kinds of circuit that are taken."""
    wanted = "A circuit is a Circuit, a path, a Qiskit or Cirq circuit, or QTensor's list of gates or composer"
    if any(kind.__module__.startswith("quimb.tensor.circuit") for kind in type(source).__mro__):
        return TypeError(
            f"{wanted}, not quimb's {type(source).__name__}. Pass the file that it was read from, or, if c began as "
            "|0...0>, Circuit(c.N, [Gate(g.array.reshape(2**len(g.qubits), -1), g.qubits, "
            "dict.fromkeys(g.controls or (), 1)) for g in c.gates]), with Circuit and Gate from "
            "qtensor_compress.circuits."
        )
    return TypeError(f"{wanted}, not {type(source).__name__}.")


def _width(circuit: Any) -> int:
    return int(circuit.num_qubits if is_from(circuit, "qiskit", "QuantumCircuit") else as_circuit(circuit).qubits)


def _from_composer(composer: Any) -> Circuit:
    if not len(circuit := composer.circuit):
        raise ValueError("The composer has no gates yet. Call its ansatz_state() first.")
    if is_from(circuit, "cirq", "AbstractCircuit"):
        return from_cirq(circuit, composer.qubits)
    gates = qtree_gates(circuit)
    return as_circuit(circuit) if gates is None else from_qtree(gates, composer.n_qubits)


def _from_text_or_path(text: str) -> Observable:
    try:
        return Observable.of(text)
    except ValueError as error:
        if not os.path.exists(text):
            hint = " Nor is there a file of that name." * (len(text.split()) == 1)
            raise ValueError(f"{error}{hint}") from None
    return read_observable(text)
