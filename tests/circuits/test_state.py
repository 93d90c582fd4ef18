import copy
import dataclasses
import gc

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter
from qiskit.circuit.random import random_circuit
from qiskit.quantum_info import SparsePauliOp, Statevector, random_pauli_list, random_unitary

import qtensor_compress as qc
from qtensor_compress.circuits import Circuit
from qtensor_compress.report import AccuracyWarning
from qtensor_compress.storage import ledger
from tests.support.budgets import least_memory

LOSSY = {"compress_above": 8, "tolerance": 0.05}


def brickwork(qubits, layers, seed=0):
    circuit = QuantumCircuit(qubits)
    for layer in range(layers):
        for qubit in range(layer % 2, qubits - 1, 2):
            circuit.unitary(random_unitary(4, seed=1000 * seed + 50 * layer + qubit), [qubit, qubit + 1])
    return circuit


def every_string(qubits):
    """In Qiskit's order."""
    return np.arange(1 << qubits)[:, None] >> np.arange(qubits) & 1


def distance(state, circuit):
    return np.linalg.norm(state.amplitudes(every_string(state.qubits), tolerance=1).value - Statevector(circuit).data)


def observable(qubits, terms=6):
    paulis = random_pauli_list(qubits, terms, seed=qubits, phase=False)
    local = SparsePauliOp.from_sparse_list([("Z", [0], 2), ("X", [qubits - 1], -1), ("Y", [0], 1), ("", [], 3)], qubits)
    return SparsePauliOp(paulis, np.linspace(0.5, 1, terms)) + local


def held():
    return sum(place.reserved_bytes for place in ledger.held().values())


@pytest.mark.parametrize("qubits", [1, 2, 3, 6, 14])
def test_dense_state_matches_qiskit_with_its_phase(kernels, qubits):
    first, second = (random_circuit(qubits, 4, seed=10 * qubits + n) for n in range(2))
    first.global_phase, second.global_phase = 0.3, -1.1
    state = qc.simulate(first, backend=kernels)
    assert distance(state, first) < 2e-6
    assert state.evolve(second) is state
    whole = first.compose(second)
    assert distance(state, whole) < 2e-6
    result, exact = state.expectation(observable(qubits)), Statevector(whole).expectation_value(observable(qubits))
    assert result.value == pytest.approx(exact.real, abs=1e-5)
    assert (result.report.error_estimate, result.report.tolerance_met) == (0, True)


@pytest.mark.parametrize("qubits", [9, 17])
def test_compressed_state_keeps_its_tolerance_and_knows_its_error(kernels, qubits):
    first, second = brickwork(qubits, 4), brickwork(qubits, 2, seed=1)
    state = qc.simulate(first, backend=f"{kernels}_compressed", **LOSSY)
    assert state.report.compressed_tensors and state.nbytes < (8 << qubits) / 2
    assert distance(state, first) == pytest.approx(state.report.error_estimate, rel=0.15)
    assert 0.3 < state.error_estimate / LOSSY["tolerance"] < 0.6
    earlier = state.error_estimate
    state.evolve(second, tolerance=0.06)
    whole = first.compose(second)
    assert distance(state, whole) == pytest.approx(state.error_estimate, rel=0.15)
    assert state.error_estimate > 1.15 * earlier
    result, exact = state.expectation(observable(qubits)), Statevector(whole).expectation_value(observable(qubits))
    assert 0 < abs(result.value - exact.real) < result.report.error_estimate


def test_rounding_again_and_again_adds_up_in_quadrature_and_keeps_the_tolerance():
    state, turn = qc.simulate(circuit := brickwork(12, 4), backend="numpy_compressed", **LOSSY), QuantumCircuit(12)
    turn.rz(0.9, 11)
    for _ in range(40):
        state.evolve(turn)
        circuit.compose(turn, inplace=True)
    assert distance(state, circuit) == pytest.approx(state.error_estimate, rel=0.1)
    assert state.report.tolerance_met and state.report.compressed_tensors > 40 and state.sample(1).report.tolerance_met
    with pytest.warns(AccuracyWarning, match="has gathered"):
        state.evolve(turn, tolerance=0.01)


def test_a_peaked_state_is_not_taken_for_exact():
    circuit = QuantumCircuit(14)
    circuit.ry(0.7, 0)
    circuit.cx(range(13), range(1, 14))
    state = qc.simulate(circuit, backend="numpy_compressed", **LOSSY)
    results = state.amplitudes("1" * 14), state.expectation("Z3")
    for result, exact in zip(results, (np.sin(0.35), np.cos(0.7)), strict=True):
        assert 0 < abs(result.value - exact) < 3 * result.report.error_estimate


def test_swaps_idle_qubits_and_parameters():
    first, second, angle = QuantumCircuit(5), QuantumCircuit(5), Parameter("t")
    first.rx(angle, 0)
    first.swap(0, 3)
    second.swap(0, 2)
    state = qc.simulate(first, [0.4], backend="numpy").evolve(Circuit(5)).evolve(second).evolve(first, {"t": 1.0})
    whole = first.assign_parameters([0.4]).compose(second).compose(first.assign_parameters([1.0]))
    assert distance(state, whole) < 1e-6
    assert isinstance(state.amplitudes("00010").value, complex)
    assert state.amplitudes(["00010", "10000", "00010"]).value == pytest.approx(Statevector(whole).data[[8, 1, 8]])


def test_cirq_observables_name_the_qubits_of_the_circuit():
    cirq = pytest.importorskip("cirq")
    first, second = cirq.LineQubit(3), cirq.LineQubit(7)
    state = qc.simulate(cirq.Circuit(cirq.X(second), cirq.H(first)), backend="numpy")
    assert state.expectation(2 * cirq.Z(second) + cirq.X(first)).terms.tolist() == pytest.approx([-2, 1], abs=1e-6)


def test_a_few_amplitudes_of_many(library):
    state = qc.simulate(circuit := brickwork(19, 2), backend=library)
    numbers = [(1 << 19) - 1, 5, 1 << 17]
    assert state.amplitudes(every_string(19)[numbers]).value == pytest.approx(Statevector(circuit).data[numbers], 1e-4)


def test_a_list_of_observables_gives_an_array_and_leaves_the_state_alone(tmp_path):
    state = qc.simulate(circuit := brickwork(17, 2), backend="numpy_compressed", **LOSSY)
    qc.save(tmp_path / "before", state)
    result = state.expectation(["X0 X1 + Y0 Y1", {"Z16": 2}, "1.5"])
    sums = ([("XX", [0, 1], 1), ("YY", [0, 1], 1)], [("Z", [16], 2)], [("", [], 1.5)])
    exact = [Statevector(circuit).expectation_value(SparsePauliOp.from_sparse_list(terms, 17)).real for terms in sums]
    assert result.value == pytest.approx(exact, abs=result.report.error_estimate)
    assert state.expectation("2").value == 2
    qc.save(tmp_path / "after", state)
    assert (tmp_path / "before").read_bytes() == (tmp_path / "after").read_bytes()


@pytest.mark.parametrize("options", [{}, LOSSY], ids=["dense", "compressed"])
def test_samples_follow_the_state(kernels, options):
    circuit, shots = brickwork(10, 3), 50_000
    circuit.swap(0, 7)
    state, chances = (
        qc.simulate(circuit, backend=f"{kernels}_compressed", **options),
        Statevector(circuit).probabilities(),
    )
    samples = state.sample(shots)
    counts = np.bincount(samples.bits @ (1 << np.arange(10)), minlength=1024)
    likely = chances * shots > 10
    assert np.mean(((counts - shots * chances) ** 2 / (shots * chances))[likely]) < 1.3
    assert bool(samples.report.error_estimate) == bool(options)
    assert (state.sample(50).bits == state.sample(50).bits).all()
    assert (state.sample(50).bits != state.sample(50, seed=1).bits).any()


@pytest.mark.parametrize("options", [{}, LOSSY], ids=["dense", "compressed"])
def test_a_state_holds_only_its_own_memory_until_it_is_dropped(library, options):
    gc.collect()
    gc.disable()
    try:
        before = held()
        state = qc.simulate(brickwork(20, 4), backend=f"{library}_compressed", **options)
        for _ in range(2):
            assert held() - before == state.nbytes < (8 << 20) * (0.3 if options else 1.02)
            state.evolve(brickwork(20, 1), tolerance=0.1).expectation("X0", tolerance=0.1)
        if not options:  # where the plan for a copy is refused
            state.evolve(brickwork(20, 1), memory=2 * state.nbytes, strategy="dense")
        del state
        assert held() == before
    finally:
        gc.enable()


def interrupt(share):
    if share > 0.3:
        raise KeyboardInterrupt


@pytest.mark.parametrize("options", [{}, LOSSY], ids=["dense", "compressed"])
def test_without_room_for_a_copy_the_state_goes_on_in_place(library, options):
    first, second = brickwork(22, 2), brickwork(22, 2, seed=1)
    state = qc.simulate(first, backend=library + "_compressed" * bool(options), threads=1, **options)
    memory = least_memory(state.evolve, second)
    report = state.evolve(second, memory=memory).report
    assert (
        state.nbytes
        < report.peak_bytes
        < min((2.5 if options else 1.5) * state.nbytes, 1.05 * report.predicted_peak_bytes)
    )
    assert report.peak_bytes <= memory
    numbers = np.arange(0, 1 << 22, 257)
    off = (
        state.amplitudes(numbers[:, None] >> np.arange(22) & 1, tolerance=0.1).value
        - Statevector(first.compose(second)).data[numbers]
    )
    assert np.linalg.norm(off) * 257**0.5 < 2 * state.error_estimate
    with pytest.raises(KeyboardInterrupt) as caught:
        state.evolve(second, memory=least_memory(state.evolve, second), progress=interrupt)
    assert "is lost" in caught.value.__notes__[0] and "lost" in repr(state) and not state.nbytes
    with pytest.raises(RuntimeError, match="is lost"):
        state.sample(1)


def test_with_room_for_a_copy_a_failure_loses_nothing(library):
    state = qc.simulate(first := brickwork(18, 2), backend=library)
    with pytest.raises(KeyboardInterrupt):
        state.evolve(brickwork(18, 4), progress=interrupt)
    with pytest.raises(MemoryError, match="budget"):
        state.evolve(first, memory=state.nbytes)
    with pytest.raises(qc.AccuracyError, match="complex64"):
        state.evolve(first, tolerance=1e-9)
    assert distance(state, first) < 2e-6
    assert state.evolve(first).report.peak_bytes > 2 * state.nbytes


def test_the_budget_chooses_compression_and_counts_a_borrowed_state():
    state = qc.simulate(brickwork(20, 4), backend="numpy_compressed", memory="7MiB", tolerance=0.05, threads=1)
    assert state.report.compressed_tensors and state.report.peak_bytes <= 7 << 20
    for result in (state.expectation("Z0"), state.expectation(" ".join(f"X{n}" for n in range(20))), state.sample(9)):
        assert state.nbytes < result.report.peak_bytes <= min(7 << 20, 1.05 * result.report.predicted_peak_bytes)


def test_amplitudes_are_refused_where_the_phase_is_in_doubt(tmp_path):
    doubtful = dataclasses.replace(Circuit(2), phase_doubt="The phase is unknown.")
    for state in (qc.simulate(doubtful, backend="numpy"), qc.simulate(Circuit(2), backend="numpy").evolve(doubtful)):
        qc.save(tmp_path / "state", state)
        for each in (state, qc.load(tmp_path / "state")):
            assert each.expectation("Z1").value == pytest.approx(1)
            with pytest.raises(ValueError, match="phase is unknown"):
                each.amplitudes("00")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda state: state.expectation("Z3"), ValueError, "names qubit 3"),
        (lambda state: state.amplitudes("01"), ValueError, "3"),
        (lambda state: state.sample(0), ValueError, "shots"),
        (lambda state: state.evolve(Circuit(2)), ValueError, "the state has 3"),
        (lambda state: state.sample(1, backend="cupy"), ValueError, "is on the cpu"),
        (lambda state: state.sample(1, plan="plan.json"), ValueError, "plan does not apply"),
        (lambda state: copy.deepcopy(state), TypeError, "save and load"),
        (lambda _: qc.simulate(Circuit(3), host_memory="1GiB"), ValueError, "host_memory does not apply"),
        (lambda _: qc.simulate(Circuit(3), checkpoint="parts"), ValueError, "one process"),
        (lambda _: qc.simulate(Circuit(3), tolerance=1e-10), qc.AccuracyError, "would do"),
        (lambda _: qc.simulate(Circuit(0)), ValueError, "at least one qubit"),
        (lambda _: qc.simulate(Circuit(50), backend="numpy"), MemoryError, "2.50|PiB"),
        (lambda _: qc.simulate(Circuit(500)), MemoryError, "no whole state"),
    ],
)
def test_what_cannot_be_done_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(qc.simulate(Circuit(3), backend="numpy"))
