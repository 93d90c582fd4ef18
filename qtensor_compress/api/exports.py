"""A problem and its QAOA circuit as Qiskit's objects, for a run on hardware. Our qubit i is Qiskit's qubit i."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..names import is_from
from ..qaoa.angles import check_angles
from ..qaoa.ansatz import Variation, ansatz_for, layer_of, observable_of
from ..qaoa.terms import depth
from ..readers.objects import qiskit_writing
from ..readers.objects.problem_objects import as_problem
from .qaoa import converted


def to_sparse_pauli_op(problem: Any) -> Any:
    """The cost, with its constant. Qiskit's algorithms minimise, so negate it for them if ``problem.maximize``."""
    problem = as_problem(problem)
    return qiskit_writing.sparse_pauli_op(observable_of(problem), problem.qubits)


def to_qiskit(
    problem: Any,
    gamma: ArrayLike | None = None,
    beta: ArrayLike | None = None,
    *,
    p: int | None = None,
    mixer: Any = None,
    initial: Any = None,
    multi_angle: bool = False,
    measure: bool = False,
) -> Any:
    """The circuit of ``qaoa.simulate``: at these angles or, given the depth ``p``, with parameters.

    Those are the vectors ``beta`` and ``gamma``, in that order, as in Qiskit's own ansatz. With ``multi_angle`` they
    hold a row for each layer, one after another. ``measure`` reads qubit i into bit i of the register ``meas``.
    """
    qiskit, problem = qiskit_writing.qiskit(), as_problem(problem)
    variation = Variation.of(converted(mixer, "mixer"), converted(initial, "initial"))
    if gamma is not None and beta is not None and p is None and not multi_angle:
        angles = check_angles(gamma, beta, rows=True)
        values = np.concatenate(angles, axis=None).tolist()
    elif gamma is None and beta is None and p is not None:
        rows = [(len(problem.terms),), (layer_of(problem, variation).parts,)] if multi_angle else [(), ()]
        angles = np.zeros((depth(p), *rows[0])), np.zeros((p, *rows[1]))
        vectors = map(qiskit.circuit.ParameterVector, ("gamma", "beta"), (own.size for own in angles))
        values = [parameter for vector in vectors for parameter in vector]
    else:
        raise ValueError("Give both gamma and beta; or, for a circuit with parameters, p and perhaps multi_angle.")
    ansatz, circuit = ansatz_for(problem, angles, variation), qiskit.QuantumCircuit(problem.qubits, name="QAOA")
    value_of: dict[Hashable, Any] = dict(zip(ansatz.circuit.parameters, values, strict=True))

    def append(gates: Any, given: Any = None, *parameters: Any) -> None:
        """A circuit that was Qiskit's stays as its author wrote it."""
        if is_from(given, "qiskit", "QuantumCircuit") and not given.num_clbits:
            circuit.compose(given.assign_parameters(parameters), inplace=True)
        else:
            qiskit_writing.append(circuit, gates, value_of)

    append(ansatz.start, initial)
    for layer in ansatz.layers:
        append(layer.phases)
        append(layer.mixing, mixer, value_of[layer.betas[0]])
    if measure:
        circuit.measure_all()
    return circuit
