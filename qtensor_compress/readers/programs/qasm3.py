"""An OpenQASM 3 syntax tree as a Qiskit circuit, by Qiskit's importer with its gaps closed.

The importer keeps loop variables and gate parameters as symbols, and binds the latter in alphabetical order, whatever
order the gate declares. Here loops are unrolled and a gate's body is read for each set of arguments, so that every
expression is a number, or a function of the program's inputs.
"""

import functools
import re
from typing import Any

from openqasm3 import ast
from qiskit.circuit import (
    AnnotatedOperation,
    ControlModifier,
    Gate,
    InverseModifier,
    Parameter,
    PowerModifier,
    Qubit,
    library,
)
from qiskit_qasm3_import import types
from qiskit_qasm3_import.converter import ConvertVisitor
from qiskit_qasm3_import.data import Scope, Symbol
from qiskit_qasm3_import.exceptions import raise_from_node
from qiskit_qasm3_import.state import LocalScope, State

from ...circuits.circuit import MAX_QUBITS, check_size
from ...circuits.gates import MAX_MATRIX_QUBITS
from ..objects.qiskit_parameters import has_parameters
from .qasm_gates import BRAKET, QISKIT, SPECIFIED
from .qasm_values import Values

_PHASES_DIFFER = (
    "Qiskit and the specification of OpenQASM 3 give U, u2 and u3 different phases, and {} Give --format qasm-qiskit "
    "or --format qasm-spec (in Python, readers.read_circuit's format=)."
)


def convert(program: ast.Program, phases: str | None) -> tuple[Any, list[str], str]:
    """Qiskit's circuit, the inputs as they are declared, and why its global phase is in doubt, if it is."""
    importer = _Importer(phases)
    circuit = importer.convert(program).circuit
    if importer.doubtful_use is None:
        return circuit, importer.inputs, ""
    if importer.sets_phase:
        raise_from_node(importer.doubtful_use, _PHASES_DIFFER.format("this program sets its phase with gphase."))
    return circuit, importer.inputs, _PHASES_DIFFER.format("an amplitude depends on which is meant.")


class _Importer(ConvertVisitor):
    def __init__(self, phases: str | None) -> None:
        super().__init__()
        #: A statement that has run a gate whose phase is in doubt, and whether any has set the global phase.
        self.doubtful_use: ast.QASMNode | None = None
        self.sets_phase = False
        self.inputs: list[str] = []
        self._phases = phases
        self._doubtful = set() if phases else set(SPECIFIED)
        self._known = QISKIT | BRAKET
        self._own: set[str] = set()
        #: The program's gates that hold an operation which Qiskit cannot synthesise exactly.
        self._inexact: set[str] = set()
        self._repeats, self._steps = 1, 0
        self._statement: Any = None

    # Expressions

    def _resolve_generic(self, node: Any, context: State, strict: bool) -> tuple[Any, Any]:
        return Values(context, real=not strict).resolve(node)

    def _resolve_constant_float(self, node: ast.Expression, context: State) -> float:
        if hasattr(value := self._resolve_angle(node, context), "parameters"):
            raise_from_node(node, "A constant or an exponent cannot depend on an input.")
        return float(value)

    def visit_ConstantDeclaration(self, node: ast.ConstantDeclaration, context: State) -> State:
        value: float
        kind: types.Type
        if isinstance(node.type, ast.FloatType):
            value, kind = self._resolve_constant_float(node.init_expression, context), types.Float(const=True)
        elif isinstance(node.type, ast.IntType | ast.UintType):
            value, kind = self._resolve_constant_int(node.init_expression, context), types.Int(const=True)
            bits = 64 if node.type.size is None else self._resolve_constant_int(node.type.size, context)
            signed = isinstance(node.type, ast.IntType)
            if (value < 0 and not signed) or max(int(value), ~int(value)).bit_length() > bits - signed:
                raise_from_node(node, f"{value} does not fit its type. Declare a wider int.")
        else:
            raise_from_node(node, "A constant must be an int, a uint or a float. Declare an angle as a float.")
        context.symbol_table.insert(Symbol(node.identifier.name, value, kind, context.scope, node))
        return context

    def visit_IODeclaration(self, node: ast.IODeclaration, context: State) -> State:
        name = node.identifier.name
        if node.io_identifier is ast.IOKeyword.input:
            if not isinstance(node.type, ast.FloatType | ast.AngleType):
                raise_from_node(node, f"An input must be a float or an angle. Make {name!r} a const, with its value.")
            context.symbol_table.insert(Symbol(name, Parameter(name), types.Float(const=True), Scope.GLOBAL, node))
            self.inputs.append(name)
            return context
        return self.visit(_placed(ast.ClassicalDeclaration(node.type, node.identifier), node), context)

    # Statements

    def generic_visit(self, node: ast.QASMNode, context: State | None = None) -> None:
        kind = re.sub("(?<=[a-z])(?=[A-Z])", " ", type(node).__name__).lower()
        raise_from_node(node, f"This {kind} is not read. Write the program with constants, gates and for loops.")

    def visit_Pragma(self, node: ast.Pragma, context: State) -> State:
        if not re.match(r"\s*braket\s+(?:result|verbatim)\b", node.command):
            raise_from_node(node, "This pragma may change the circuit. Write it as gates, or remove it.")
        return context

    def visit_Include(self, node: ast.Include, context: State) -> State:
        self._known = QISKIT
        return super().visit_Include(node, context)

    def visit_QubitDeclaration(self, node: ast.QubitDeclaration, context: State) -> State:
        check_size(qubits=context.circuit.num_qubits + self._size(node.size, context))
        return super().visit_QubitDeclaration(node, context)

    def visit_ClassicalDeclaration(self, node: ast.ClassicalDeclaration, context: State) -> State:
        if not isinstance(node.type, ast.BitType):
            raise_from_node(node, "Only bits can be variables. If this one does not change, put const before it.")
        if context.circuit.num_clbits + self._size(node.type.size, context) > 10 * MAX_QUBITS:
            raise_from_node(node, f"The limit is {10 * MAX_QUBITS:,} classical bits.")
        return super().visit_ClassicalDeclaration(node, context)

    def _size(self, node: ast.Expression | None, context: State) -> int:
        return 1 if node is None else self._resolve_constant_int(node, context)

    def visit_ForInLoop(self, node: ast.ForInLoop, context: State) -> State:
        values, _ = self._resolve_generic(node.set_declaration, context, strict=True)
        if isinstance(values, slice) and None not in (values.start, values.stop):
            step = 1 if values.step is None else values.step
            check_size(gates=abs(values.stop - values.start) // max(abs(step), 1))
            values = range(values.start, values.stop, step)
        if not isinstance(values, range | tuple) or not isinstance(node.type, ast.IntType | ast.UintType):
            raise_from_node(node, "A loop must take an int through a range such as [0:3], or a set such as {0, 2}.")
        outer = self._repeats
        self._repeats *= len(values)
        check_size(gates=self._repeats)
        for value in values:
            self._count(1)
            with LocalScope(context) as inner:
                inner.symbol_table.insert(Symbol(node.identifier.name, value, types.Int(const=True), Scope.LOCAL, node))
                for statement in node.block:
                    self.visit(statement, inner)
        self._repeats = outer
        return context

    def _count(self, steps: int) -> None:
        self._steps += steps
        check_size(gates=self._steps // 2)

    # Gates

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition, context: State) -> State:
        name = node.name.name
        self._doubtful.discard(name)
        for statement in node.body:
            if isinstance(statement, ast.QuantumGate):
                self._supply(statement, context)
                if self._is_doubtful(statement):
                    self._doubtful.add(name)
        self._own.add(name)

        @functools.cache
        def build(*angles: Any) -> Gate:
            outer = State()
            outer.symbol_table[0].symbols = context.symbol_table[0].symbols
            inner = State.new_with_gate_scope(outer)
            inner.circuit.add_bits([Qubit() for _ in node.qubits])
            arguments: list[tuple[Any, types.Type]] = [(1.0 * angle, types.Float(const=True)) for angle in angles]
            arguments += [(qubit, types.Qubit()) for qubit in inner.circuit.qubits]
            for formal, (value, kind) in zip([*node.arguments, *node.qubits], arguments, strict=True):
                inner.symbol_table.insert(Symbol(formal.name, value, kind, Scope.GATE, node))
            calling = self._statement
            for statement in node.body:
                self.visit(statement, inner)
            self._statement = calling
            if not all(self._synthesises(step.operation) for step in inner.circuit.data):
                self._inexact.add(name)
            gate = Gate(name, len(node.qubits), list(angles))
            gate.definition = inner.circuit
            return gate

        return self._define_gate(name, build, len(node.arguments), len(node.qubits), node, context)

    def visit_QuantumGate(self, node: ast.QuantumGate, context: State) -> State:
        symbol, name = self._supply(node, context), node.name.name
        wanted = 3 if name == "U" else getattr(symbol.type, "n_classical", len(node.arguments))
        if len(node.arguments) != wanted:
            raise_from_node(node, f"The gate {name!r} takes {wanted} angles, not {len(node.arguments)}.")
        if self._is_doubtful(node):
            self.doubtful_use = node
            if any(modifier.modifier is not ast.GateModifierName.inv for modifier in node.modifiers):
                raise_from_node(node, _PHASES_DIFFER.format("under ctrl or pow that changes the probabilities."))
        self._statement, before = node, len(context.circuit.data)
        super().visit_QuantumGate(node, context)
        self._count(len(context.circuit.data) - before)
        return context

    def visit_QuantumPhase(self, node: Any, context: State) -> State:
        self._statement = node
        gate = library.GlobalPhaseGate(self._resolve_angle(node.argument, context))
        for modifier in reversed(node.modifiers):
            gate = AnnotatedOperation(gate, self._modifier(modifier, context))
        if gate.num_qubits:
            for qubits in self._broadcast_gate([self._resolve_qarg(qubit, context) for qubit in node.qubits], node):
                context.circuit.append(gate, qubits)
        else:
            self.sets_phase = True
            context.circuit.append(gate, [])
        return context

    def _supply(self, node: ast.QuantumGate, context: State) -> Symbol:
        """The gate that a statement names. One that other tools take as standard is defined on first use."""
        name, symbols = node.name.name, context.symbol_table[0].symbols
        if name not in symbols:
            if (known := self._known.get(name)) is None:
                raise_from_node(node, f"The gate {name!r} is not defined. Define it before this line, with gate.")
            symbols[name] = Symbol(name, known.build, types.Gate(known.angles, known.qubits), Scope.GLOBAL, node)
        if self._phases == "spec" and name in SPECIFIED and name not in self._own:
            symbols[name] = Symbol(name, SPECIFIED[name], symbols[name].type, symbols[name].scope, node)
        return symbols[name]

    def _is_doubtful(self, node: ast.QuantumGate) -> bool:
        # The phases of U differ by half its first angle.
        plain = node.name.name == "U" and node.arguments and getattr(node.arguments[0], "value", None) == 0
        return node.name.name in self._doubtful and not plain

    def _apply_gate_modifier(self, modifier: ast.QuantumGateModifier, gate: Any, context: State) -> Any:
        """Qiskit would multiply a wide gate out, or synthesise it, so there the modifier is only attached."""
        attached = self._modifier(modifier, context)
        narrow = len(self._statement.qubits) <= MAX_MATRIX_QUBITS
        if narrow and self._synthesises(gate) and not has_parameters(gate):
            return super()._apply_gate_modifier(modifier, gate, context)
        return AnnotatedOperation(gate, attached)

    def _synthesises(self, gate: Any) -> bool:
        """Whether Qiskit's controlled and inverted forms of the gate are exact. It loses the phase of a ``cu``."""
        doubtful = isinstance(gate, AnnotatedOperation | library.UnitaryGate | library.CUGate)
        return not doubtful and gate.name not in self._inexact

    def _modifier(self, node: Any, context: State) -> Any:
        if node.modifier is ast.GateModifierName.inv:
            return InverseModifier()
        if node.modifier is ast.GateModifierName.pow:
            return PowerModifier(self._resolve_constant_float(node.argument, context))
        controls, qubits = self._size(node.argument, context), len(self._statement.qubits)
        if not 0 < controls <= qubits:
            raise_from_node(self._statement, f"The gate has {controls} controls, and {qubits} qubits in all.")
        return ControlModifier(controls, None if node.modifier is ast.GateModifierName.ctrl else 0)


def _placed(node: ast.Statement, at: ast.QASMNode) -> ast.Statement:
    node.span = at.span
    return node
