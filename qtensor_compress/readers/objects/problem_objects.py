"""Anyone's problems, as ours. No library is imported for another's objects."""

import dataclasses
import math
import numbers
from collections.abc import Hashable
from typing import Any

from ...circuits.observable import Observable
from ...names import is_from
from ...qaoa import problem as problems
from ...qaoa.graphs import is_graph
from ...qaoa.models import Conversion, Domain, Kind, Model
from ...qaoa.problem import Problem, direction
from ...qaoa.terms import labels_of
from ...qaoa.variables import Constraint, Polynomial
from ..problems.graph import ProblemFile
from .qiskit_objects import qiskit_observable

_KINDS = {"SPIN": Kind.SPIN, "BINARY": Kind.INTEGER, "INTEGER": Kind.INTEGER}


def as_problem(
    source: Any, *, penalty: float | str | None = None, variable_bits: int | None = None, maximize: bool | None = None
) -> Problem:
    """A graph's MaxCut, a list of terms, a diagonal ``SparsePauliOp``, a ``QuadraticProgram`` or a dimod model.

    A model's constraints need a ``penalty``: the weight of each one's squared miss, or "auto" for weights that make the
    best string keep them. A variable with more than two values needs ``variable_bits``, the most qubits that it may
    take. ``maximize`` replaces the source's own sense.
    """
    conversion = Conversion(penalty, variable_bits)
    source = source.problem if isinstance(source, ProblemFile) else source
    if (model := _model(source)) is not None:
        return dataclasses.replace(model, maximize=problems.sense(model.maximize, maximize)).problem(conversion)
    problem = _from_operator(source) or problems.as_problem(source)
    if conversion.asked:
        raise ValueError(
            f"penalty and variable_bits convert a QuadraticProgram or a dimod model, not a {type(source).__name__}."
        )
    return problem if maximize is None else dataclasses.replace(problem, maximize=direction(problem, maximize))


def is_problem(source: Any) -> bool:
    """Of the kinds that can be nothing else."""
    return isinstance(source, Problem | ProblemFile) or is_graph(source) or _reader(source) is not None


def _reader(source: Any) -> Any:
    return next((read for kind, read in _READERS.items() if is_from(source, *kind)), None)


def _model(source: Any) -> Model | None:
    return read(source) if (read := _reader(source)) else None


def _from_operator(source: Any) -> Problem | None:
    """Qubit i of the operator is bit i. ``to_ising`` gives a pair of an operator and an offset."""
    offset: Any = 0.0
    if isinstance(source, tuple) and len(source) == 2 and isinstance(source[1], numbers.Real):
        source, offset = source
    if is_from(source, "qiskit", "SparsePauliOp", "Pauli", "SparseObservable"):
        observable, qubits = qiskit_observable(source), source.num_qubits
    elif isinstance(source, Observable):
        observable, qubits = source, max(source.qubits, default=-1) + 1
    else:
        return None
    if other := next((term for term in observable.terms if term.coefficient and not term.is_diagonal), None):
        raise ValueError(
            f"A problem's cost has only I and Z, but the operator has the term {other.name}. For the mean of any "
            "operator in a circuit's state, use expectation."
        )
    terms = [(term.coefficient, term.qubits) for term in observable.terms if term.is_diagonal]
    return Problem.from_terms(terms, observable.constant + offset, range(qubits))


def _constraint(name: Hashable, terms: Polynomial, sense: str, bound: float) -> Constraint:
    low, high = (-math.inf if sense == "LE" else bound), (math.inf if sense == "GE" else bound)
    return Constraint(name, terms, float(low), float(high))


def _from_program(program: Any) -> Model:
    def terms(part: Any) -> Polynomial:
        linear = part.linear.to_dict(use_name=True)
        pairs = part.quadratic.to_dict(use_name=True) if hasattr(part, "quadratic") else {}
        return (*((c, (name,)) for name, c in linear.items()), *((c, pair) for pair, c in pairs.items()))

    constraints = [*program.linear_constraints, *program.quadratic_constraints]
    return Model(
        {
            v.name: Domain(_KINDS.get(v.vartype.name, Kind.CONTINUOUS), v.lowerbound, v.upperbound)
            for v in program.variables
        },
        ((program.objective.constant, ()), *terms(program.objective)),
        program.objective.sense.name == "MAXIMIZE",
        [_constraint(own.name, terms(own), own.sense.name, own.rhs) for own in constraints],
    )


def _dimod_terms(model: Any) -> Polynomial:
    linear = ((c, (name,)) for name, c in model.iter_linear())
    return ((model.offset, ()), *linear, *((c, (u, v)) for u, v, c in model.iter_quadratic()))


def _dimod_domains(model: Any) -> dict[Hashable, Domain]:
    return {
        name: Domain(
            _KINDS.get(model.vartype(name).name, Kind.CONTINUOUS), model.lower_bound(name), model.upper_bound(name)
        )
        for name in model.variables
    }


def _from_binary_model(model: Any) -> Model:
    return Model(dict.fromkeys(model.variables, Domain(_KINDS[model.vartype.name])), _dimod_terms(model))


def _from_polynomial(polynomial: Any) -> Model:
    """Its variables are a set, so they are sorted."""
    names = labels_of([sorted(polynomial.variables, key=repr)])
    terms = tuple((c, tuple(sorted(own, key=repr))) for own, c in polynomial.items())
    return Model(dict.fromkeys(names, Domain(_KINDS[polynomial.vartype.name])), terms)


def _from_constrained_model(model: Any) -> Model:
    constraints = []
    for name, own in model.constraints.items():
        if own.lhs.is_soft():
            raise ValueError(
                f"The constraint {name!r} is soft, and a penalty is for hard ones. Add its cost to the objective."
            )
        constraints.append(_constraint(name, _dimod_terms(own.lhs), own.sense.name.upper(), own.rhs))
    return Model(_dimod_domains(model), _dimod_terms(model.objective), False, constraints)


_READERS = {
    ("qiskit_optimization", "QuadraticProgram"): _from_program,
    ("dimod", "BinaryQuadraticModel"): _from_binary_model,
    ("dimod", "BinaryPolynomial"): _from_polynomial,
    ("dimod", "QuadraticModel"): lambda model: Model(_dimod_domains(model), _dimod_terms(model)),
    ("dimod", "ConstrainedQuadraticModel"): _from_constrained_model,
}
