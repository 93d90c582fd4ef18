"""Gradients of any circuit, against central differences of Qiskit's ``Statevector``."""

import numpy as np
import pytest
from qiskit.circuit import library
from qiskit.quantum_info import random_unitary

import qtensor_compress as qc
from qtensor_compress import circuits
from qtensor_compress.circuits import Circuit, Rotation
from tests.circuits.random_circuits import gradient, heisenberg, random_circuit, random_observable, reach
from tests.qaoa.test_gradient import only  # noqa: F401


def error(circuit, observable, values, **options):
    result = qc.gradient(circuit, observable, values, **options)
    return np.linalg.norm([result.value, *result.derivatives] - gradient(circuit, observable, values)), result.report


@pytest.mark.parametrize("seed", range(10))
def test_a_round_trip_of_a_random_circuit_matches(seed):
    circuit, values = random_circuit(seed, qubits := 2 + seed, 40, 4)
    observable = random_observable(seed, qubits, 7, most=2 + seed)
    assert error(circuit, observable, values, route="state", backend="numpy")[0] < 1e-4


@pytest.mark.filterwarnings("ignore:This gradient will take")
@pytest.mark.parametrize("method", ["tape", "trip", "steps"])
@pytest.mark.parametrize("seed", range(2))
def test_each_method_for_cones_matches_and_is_in_the_plan(only, method, seed):  # noqa: F811
    only(method)
    (circuit, values), observable = random_circuit(seed, 5, 14, 3), random_observable(seed + 1, 5, 4, "XY")
    plan = circuits.gradient_plan(circuit, observable, values, route="cones", backend="numpy")
    found, report = error(
        circuit, observable, values, route="cones", backend="numpy", plan=qc.Plan.from_json(plan.to_json())
    )
    assert found < (1e-3 if method == "steps" else 2e-5) and f"by {method}" in str(plan)
    assert (report.predicted_seconds, report.slices) == (plan.predicted_seconds, plan.slices)


@pytest.mark.parametrize("above", [None, 10])
def test_each_set_of_kernels_measures_between_ordinary_gates(kernels, above):
    (circuit, values), observable = random_circuit(4, 15, 50, 2), random_observable(4, 15, 8)
    found, report = error(
        circuit, observable, values, route="state", backend=f"{kernels}_compressed", compress_above=above
    )
    assert bool(report.compressed_tensors) == bool(above)
    assert found < 3 * report.error_estimate + 1e-4 < 2e-3 * reach(observable)


def test_the_estimate_holds_for_a_hardware_efficient_ansatz(library):
    from qiskit.circuit.library import efficient_su2

    circuit, observable = efficient_su2(16, reps=2), heisenberg(16)
    job = (circuit, observable, np.random.default_rng(0).normal(size=circuit.num_parameters))
    exact = qc.gradient(*job, route="cones", backend="numpy", tolerance=0)
    options = {"route": "state", "backend": f"{library}_compressed", "compress_above": 11, "tolerance": 1e-2}
    results = [qc.gradient(*job, seed=seed, **options) for seed in range(4)]
    assert all(result.report.compressed_tensors and result.report.tolerance_met for result in results)
    assert (
        0.2
        < np.mean([np.linalg.norm(r.derivatives - exact.derivatives) / r.report.error_estimate for r in results])
        < 1.5
    )


@pytest.mark.parametrize("route", ["cones", "state"])
def test_a_tolerance_beyond_float32_is_met(route):
    (circuit, values), observable = random_circuit(1, 6, 20, 2), heisenberg(6)
    found, report = error(circuit, observable, values, route=route, tolerance=1e-9, backend="numpy")
    assert found < 3e-8 and report.tolerance_met


def test_a_gate_that_no_pass_applies_in_place_leaves_light_cones():
    (circuit, values), observable = random_circuit(1, 12, 10, 2), random_observable(1, 12, 3)
    circuit.unitary(random_unitary(16, 0), range(4))
    circuit.append(library.XGate().control(11, annotated=True), range(12))
    found, report = error(circuit, observable, values)
    assert found < 1e-3 and report.route == "cones"
    with pytest.raises(ValueError, match="up to three qubits"):
        qc.gradient(circuit, observable, values, route="state")


def test_derivatives_follow_the_order_of_the_parameters():
    circuit = Circuit(2, [Rotation("0.5 X0", "b"), Rotation("Y1", "a")], parameters=("a", "unused", "b"))
    result = qc.gradient(circuit, "Z0 + Z1 + 3", {"b": 0.3, "a": 0.2, "unused": 9})
    assert result.value == pytest.approx(np.cos(0.3) + np.cos(0.4) + 3)
    assert result.derivatives == pytest.approx([-2 * np.sin(0.4), 0, -np.sin(0.3)], abs=1e-5)
    with pytest.raises(ValueError, match="no parameters"):
        qc.gradient(circuit.bound([1, 2, 3]), "Z0", [])
