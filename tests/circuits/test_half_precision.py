"""When the planner takes half precision, and what follows where it will not do."""

import dataclasses
import itertools

import networkx as nx
import numpy as np
import pytest
import scipy.linalg
from qiskit import QuantumCircuit
from qiskit.quantum_info import SparsePauliOp, Statevector

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.compiler import halves
from qtensor_compress.planning import choice

LARGE = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 30, seed=0)), *qaoa.fixed_angles(8))
OPTIONS = {"backend": "cupy_compressed", "route": "state", "compress_above": 15}
on_cards = pytest.mark.parametrize("kernels", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(choice, "LEAST_HALF_BITS", 15)


def halved(plan):
    return plan.contractions[0].schedule.halved


def test_a_state_is_held_in_half_precision_where_that_is_fastest():
    plan, exact = (qaoa.plan(*LARGE, machine="h100", tolerance=tolerance) for tolerance in (1e-3, 0))
    assert halved(plan) and not plan.contractions[0].schedule.packed and "half precision" in str(plan)
    assert plan.predicted_peak_bytes < 0.55 * exact.predicted_peak_bytes
    again = qc.Plan.from_json(plan.to_json())
    assert len(halved(again)) == len(halved(plan)) and again.as_dict() == plan.as_dict()
    assert halved(coded := qaoa.plan(*LARGE, machine="h100", memory="1.5GiB")) and coded.contractions[0].schedule.packed


@pytest.mark.parametrize(
    "options",
    [{"backend": "cupy"}, {"tolerance": 0}, {"tolerance": 1e-5}, {"machine": "v100"}, {"compress_above": 30}],
    ids=str,
)
def test_float32_stays(options):
    assert not halved(qaoa.plan(*LARGE, **{"machine": "h100", "route": "state"} | options))


def test_a_plan_loses_half_precision_where_it_cannot_be_used():
    plan = qaoa.plan(*LARGE, machine="h100", compress_above=24)
    assert halved(plan) and halved(qaoa.plan(*LARGE, machine="a100", plan=plan))
    assert not halved(qaoa.plan(*LARGE, machine="v100", plan=plan))
    assert not halved(qaoa.plan(*LARGE, backend="numpy_compressed", plan=plan))
    assert not halved(qaoa.sample_plan(*LARGE, machine="h100", plan=plan))
    with pytest.raises(ValueError, match="only for the expectations of a state"):
        dataclasses.replace(plan.contractions[0], summed=False)


@on_cards
def test_a_cost_of_many_terms(kernels, small):
    job = (qaoa.Problem.labs(19), [0.02, 0.03], [-0.2, -0.15])
    result = qaoa.energy(*job, **OPTIONS)
    assert result.report.precision == "complex32" and result.report.compressed_tensors and not result.report.notes
    exact = qaoa.energy(*job, route="state", backend="numpy").value
    assert abs(result.value - exact) < 3 * result.report.error_estimate < 1.5e-3 * job[0].scale


def turned(first, step, count):
    circuit = QuantumCircuit(17)
    circuit.ry(first, range(17))
    for _ in range(count):
        for qubit, reach in itertools.product(range(17), (1, 4)):
            circuit.rzz(0.4, qubit, (qubit + reach) % 17)
        circuit.rx(step, range(17))
    return circuit, SparsePauliOp.from_sparse_list([("Z", [qubit], 1) for qubit in range(17)], 17)


@on_cards
@pytest.mark.parametrize(
    ("circuit", "norm_bits", "note"),
    [
        ((1.5, 0.7, 5), 8, None),
        ((1.5, 5e-4, 5), 8, "Some angles are too small"),
        ((1.5, 0.7, 5), 24, "The state left the range"),
    ],
)
def test_what_half_precision_cannot_do_is_done_in_float32(kernels, small, monkeypatch, circuit, norm_bits, note):
    monkeypatch.setattr(halves, "NORM_BITS", norm_bits)
    circuit, observable = turned(*circuit)
    result = qc.expectation(circuit, observable, tolerance=1.4e-2, **OPTIONS)
    report, exact = result.report, Statevector(circuit).expectation_value(observable).real
    assert report.compressed_tensors and report.precision == ("complex64" if note else "complex32")
    assert [own[: len(note or "")] for own in report.notes] == [note] * bool(note)
    assert abs(result.value - exact) < 3 * report.error_estimate


@on_cards
@pytest.mark.parametrize("size", [1.0, 3e-4])
def test_a_small_entry_of_a_wide_gate_matters_only_in_a_row_that_is_nearly_exact(kernels, small, size):
    random, circuit = np.random.default_rng(0), QuantumCircuit(17)
    circuit.ry(1.5, range(17))
    for layer in range(12):
        for qubit in range(layer % 2, 16, 2):
            generator = random.normal(size=(4, 4))
            circuit.unitary(scipy.linalg.expm(1j * size * (generator + generator.T)), [qubit, qubit + 1])
    observable = SparsePauliOp.from_sparse_list([("Z", [qubit], 1) for qubit in range(17)], 17)
    result = qc.expectation(circuit, observable, tolerance=1.4e-2, **OPTIONS)
    assert result.report.precision == ("complex32" if size == 1 else "complex64") and len(result.report.notes) == (
        size < 1
    )
    assert (
        abs(result.value - Statevector(circuit).expectation_value(observable).real) < 3 * result.report.error_estimate
    )


@pytest.mark.gpu
def test_a_peaked_state_goes_on_in_float32():
    """Only on a real card are there enough thread blocks for it to differ from an even one."""
    reports = []
    for first in (1.5, 0.05):
        circuit = QuantumCircuit(26)
        circuit.ry(first, range(26))
        for _ in range(4):
            for qubit in range(26):
                circuit.rzz(0.4, qubit, (qubit + 7) % 26)
            circuit.rx(0.05, range(26))
        options = {"route": "state", "backend": "cupy_compressed", "compress_above": 20}
        mean = {f"Z{qubit}": 1 for qubit in range(26)}
        result, exact = qc.expectation(circuit, mean, **options), qc.expectation(circuit, mean, backend="cupy")
        assert abs(result.value - exact.value) < 3 * result.report.error_estimate
        reports.append(result.report)
    assert [report.precision for report in reports] == ["complex32", "complex64"]
    assert all("too peaked" in note for note in reports[1].notes)
