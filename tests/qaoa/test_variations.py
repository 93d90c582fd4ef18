"""Mixers, initial states and rows of angles, against Qiskit's ``Statevector``."""

import math

import networkx as nx
import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Statevector

from qtensor_compress import qaoa
from qtensor_compress.compiler import gpu_program
from qtensor_compress.kernels import instructions
from qtensor_compress.qaoa.ansatz import PLAIN, ansatz_for
from tests.qaoa import reference
from tests.qaoa.by_qiskit import NAMES, all_strings, case, portfolio

ANGLES = np.array([0.4, -0.7]), np.array([0.6, 0.25])


def _emulating(first, second):
    """Both cases on the CPU and on a GPU. Emulating is slow, so it gets only the first."""
    on_gpu = [pytest.param("gpu", own, marks=pytest.mark.gpu) for own in (first, second)]
    return [("cpu", first), ("cpu", second), ("emulated", first), *on_gpu]


def rows(problem, own, layers=2):
    rng = np.random.default_rng(3)
    return rng.uniform(-0.7, 0.7, (layers, len(problem.terms))), rng.uniform(-0.7, 0.7, (layers, own.parts))


def assert_gradient(found, own, problem, angles, within):
    rng = np.random.default_rng(4)
    moves = [rng.choice([-1, 1], x.shape) / x.size**0.5 for x in angles]
    assert found.value == pytest.approx(own.energy(problem, *angles), abs=within)
    for slopes, mask in ((found.d_gamma, (1, 0)), (found.d_beta, (0, 1))):
        expected = own.slope(problem, angles, [move * kept for move, kept in zip(moves, mask, strict=True)])
        assert (slopes * moves[mask[1]]).sum() == pytest.approx(expected, abs=within)


@pytest.mark.parametrize("multi_angle", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_every_function_gives_what_qiskit_does(name, multi_angle):
    problem, own, strings = reference.with_fields(7), case(name, 7), all_strings(7)
    angles = rows(problem, own) if multi_angle else ANGLES
    job, named = (problem, *angles), own.arguments | {"backend": "numpy"}
    state, costs = own.state(*job), reference.costs(problem)
    chances = np.abs(state) ** 2
    assert qaoa.simulate(*job, **named).amplitudes(strings).value == pytest.approx(state, abs=1e-5)
    assert qaoa.probability(*job, strings, **named).value == pytest.approx(chances, abs=1e-5)
    assert qaoa.energy(*job, route="state", **named).value == pytest.approx(chances @ costs, abs=1e-4)
    assert_gradient(qaoa.gradient(*job, route="state", **named), own, problem, angles, 3e-4)
    assert qaoa.sample(*job, 4000, **named).costs.mean() == pytest.approx(chances @ costs, abs=0.07 * costs.std())
    found, inside = qaoa.distribution(*job, **named), (strings.sum(axis=1) == own.ones) | (own.ones is None)
    assert found.counts.sum() == inside.sum() and found.optimum == pytest.approx(costs[inside].min(), abs=1e-6)
    assert found.optimum_probability == pytest.approx(chances[inside][costs[inside].argmin()], abs=1e-5)


@pytest.mark.parametrize("name", ["plain", "weighted", "warm", "ring", "pairs", "grover", "circuits"])
def test_light_cones_give_energies_and_gradients(name):
    problem, own = qaoa.Problem.independent_set(nx.path_graph(5)), case(name, 5)
    angles, named = rows(problem, own, 1), own.arguments | {"backend": "numpy", "route": "cones"}
    assert qaoa.energy(problem, *angles, **named).value == pytest.approx(own.energy(problem, *angles), abs=1e-6)
    assert_gradient(qaoa.gradient(problem, *angles, **named), own, problem, angles, 1e-4)


def test_light_cones_reach_beyond_any_state():
    """With a period of two, every cone of a long ring is one of a short ring's."""

    def per_qubit(n, route):
        named = {"mixer": qaoa.xy_mixer("ring"), "initial": "01" * (n // 2), "route": route, "backend": "numpy"}
        return qaoa.energy(nx.cycle_graph(n), [0.3], [0.5], **named).value / n

    assert per_qubit(100, "auto") == pytest.approx(per_qubit(12, "state"), abs=1e-6)


@pytest.mark.parametrize("name", NAMES)
def test_a_compressed_energy_is_within_its_estimate(library, name):
    problem, own = portfolio(16), case(name, 16)
    angles = rows(problem, own) if name in ("plain", "ring") else ANGLES
    named = own.arguments | {"backend": f"{library}_compressed", "compress_above": 11, "route": "state"}
    found = qaoa.energy(problem, *angles, **named)
    assert found.report.compressed_tensors and 0 < found.report.error_estimate < 1e-3 * problem.scale
    assert found.value == pytest.approx(own.energy(problem, *angles), abs=4 * found.report.error_estimate)


@pytest.mark.parametrize("name", ["plain", "warm", "ring", "grover"])
def test_a_compressed_gradient_keeps_the_tolerance(library, name):
    problem, own = reference.with_fields(13), case(name, 13)
    angles = rows(problem, own) if name == "plain" else ANGLES
    named = own.arguments | {"backend": f"{library}_compressed", "compress_above": 11, "route": "state"}
    found = qaoa.gradient(problem, *angles, **named)
    assert found.report.compressed_tensors
    assert_gradient(found, own, problem, angles, 1e-3 * problem.scale)


@pytest.mark.parametrize(("kernels", "dense"), _emulating(True, False), indirect=["kernels"])
def test_terms_with_angles_of_their_own_are_measured_together(kernels, dense):
    """The state is wider than a chunk. The sparse cost has a symmetry, and the dense one many rows of costs."""
    n = (16 if kernels == "numpy" else 14) + 2 * (not dense)
    problem, own = portfolio(n) if dense else reference.regular(n, weighted=True), case("plain", n)
    angles, named = rows(problem, own, 1 if dense else 2), {"backend": kernels, "route": "state"}
    codes = qaoa.gradient_plan(problem, *angles, **named).contractions[0].program.codes
    costs = instructions.COSTS if kernels == "numpy" else gpu_program.COSTS
    terms = [words[2 if kernels == "numpy" else 1] for code in codes for words in code.words if words[0] == costs]
    assert max(terms) > (32 if dense else 1)
    assert_gradient(qaoa.gradient(problem, *angles, **named), own, problem, angles, 1e-4)


@pytest.mark.parametrize(("kernels", "name"), _emulating("circuits", "ring"), indirect=["kernels"])
def test_coarse_compression_brings_in_no_other_number_of_ones(kernels, name):
    problem, own, strings = portfolio(13), case(name, 13), all_strings(13)
    job, inside = (problem, [0.4], [0.6]), strings.sum(axis=1) == own.ones
    named = own.arguments | {"backend": f"{kernels}_compressed", "compress_above": 10, "tolerance": 0.3}
    chances, costs = own.chances(*job), reference.costs(problem)
    samples, found = qaoa.sample(*job, 3000, **named), qaoa.distribution(*job, bins=64, **named)
    assert samples.report.compressed_tensors and found.report.compressed_tensors
    assert samples.bits.shape == (3000, 13) and {*samples.bits.sum(axis=1)} == {own.ones}
    assert found.counts.sum() == math.comb(13, own.ones) and found.optimum == pytest.approx(costs[inside].min())
    assert costs.min() < found.optimum - 0.1
    assert found.value == pytest.approx(chances @ costs, abs=4 * found.value.error_estimate)
    assert found.value.error_estimate < 0.1 * costs[inside].std()


def test_noise_on_other_strings_is_neither_given_nor_drawn(library):
    problem, own, strings = portfolio(13), case("circuits", 13), all_strings(13)
    job, outside = (problem, *ANGLES), strings[strings.sum(axis=1) != 2]
    named = own.arguments | {"backend": f"{library}_compressed", "compress_above": 10, "tolerance": 0.3}
    assert not qaoa.probability(*job, outside, **named).value.any()
    state = qaoa.simulate(*job, **named)
    assert state.report.compressed_tensors and not state.amplitudes(outside).value.any()
    assert {*state.sample(20000).bits.sum(axis=1)} == {2}
    flip = QuantumCircuit(13)
    flip.x(range(13))
    assert np.median(state.evolve(flip).sample(100).bits.sum(axis=1)) == 11


def test_separate_rings_each_keep_their_own_ones():
    """Qubit f is in no term, and g in no pair."""
    problem = qaoa.Problem.from_terms([(1, ["a"]), (2, ["a", "d"]), (-4, ["c", "e"]), (8, ["g"])], labels="abcdefg")
    named = {"mixer": qaoa.xy_mixer(["ab", "bc", "ca", "de", "ef"]), "initial": "1000111", "backend": "numpy"}
    strings = all_strings(7)
    allowed = strings[(strings[:, :3].sum(axis=1) == 1) & (strings[:, 3:6].sum(axis=1) == 2) & (strings[:, 6] == 1)]
    found, (costs, counts) = (
        qaoa.distribution(problem, *ANGLES, **named),
        np.unique(problem.cost(allowed), return_counts=True),
    )
    assert found.costs.tolist() == costs.tolist() and found.counts.tolist() == counts.tolist()
    assert {*map(tuple, qaoa.sample(problem, *ANGLES, 500, **named).bits)} <= {*map(tuple, allowed)}


def test_complex128_keeps_the_number_of_ones_too():
    problem, own = portfolio(7), case("ring", 7)
    named = own.arguments | {"backend": "numpy", "tolerance": 1e-10}
    found = qaoa.distribution(problem, *ANGLES, **named)
    assert found.report.precision == "complex128" and found.counts.sum() == 35
    assert {*qaoa.sample(problem, *ANGLES, 100, **named).bits.sum(axis=1)} == {3}


def test_dicke_states_are_exact_for_every_number_of_ones():
    for n, k in [(1, 0), (1, 1), (2, 1), (3, 2), (4, 2), (5, 5), (8, 4), (9, 1), (10, 7)]:
        problem, strings = qaoa.Problem.from_terms([], labels=range(n)), all_strings(n)
        found = qaoa.simulate(problem, [], [], initial=qaoa.dicke(k), backend="numpy").amplitudes(strings).value
        assert found == pytest.approx((strings.sum(axis=1) == k) / math.comb(n, k) ** 0.5, abs=1e-6)


def test_a_dicke_state_is_planned_to_take_less_than_a_layer():
    problem, named = portfolio(28), case("ring", 2).arguments | {"initial": qaoa.dicke(14), "machine": "h100"}
    start, layer = (qaoa.plan(problem, [1] * p, [1] * p, route="state", **named).predicted_seconds for p in (0, 1))
    assert start < layer - start


def test_rows_of_angles_on_a_dense_cost_stay_one_diagonal():
    problem = portfolio(14)
    operations = ansatz_for(problem, rows(problem, case("plain", 14)), PLAIN).lowered.operations
    assert len(operations.members) == 2 * (1 + 14)


def test_a_plan_serves_a_batch_of_rows_and_zero_angles():
    problem, own = reference.with_fields(7), case("ring", 7)
    gammas, betas = np.array(rows(problem, own, 6)[0]).reshape(3, 2, -1), np.array([[0.0], [0.4]])
    named = own.arguments | {"backend": "numpy", "route": "state"}
    plan = qaoa.plan(problem, gammas[0], [1, 1], **named)
    found = qaoa.energies(problem, gammas, betas, multi_angle=True, plan=plan, **named).value
    assert found == pytest.approx([own.energy(problem, gamma, betas) for gamma in gammas], abs=1e-4)


def test_gates_that_commute_with_x_lend_their_plan_to_no_others():
    problem, strings = reference.with_fields(5), all_strings(5)
    for own in (case("weighted", 5), case("warm", 5)):
        job, named = (problem, *ANGLES), own.arguments | {"backend": "numpy"}
        assert qaoa.simulate(*job, **named).amplitudes(strings).value == pytest.approx(own.state(*job), abs=1e-5)
        assert qaoa.probability(*job, strings, **named).value == pytest.approx(own.chances(*job), abs=1e-5)


def test_a_checkpoint_is_not_taken_for_that_of_another_mixer(tmp_path):
    job = {"problem": reference.with_fields(7), "gamma": [0.3], "beta": [0.2], "route": "state", "backend": "numpy"}
    qaoa.energy(**job, mixer=qaoa.x_mixer([1, 2, 3, 4, 5, 6, 7]), checkpoint=tmp_path)
    assert qaoa.energy(**job, mixer=qaoa.x_mixer([1, 2, 3, 4, 5, 6, 7]), checkpoint=tmp_path).report.resumed_parts
    with pytest.raises(ValueError, match="checkpoint"):
        qaoa.energy(**job, mixer=qaoa.x_mixer([7, 2, 3, 4, 5, 6, 7]), checkpoint=tmp_path)


def test_values_by_label_follow_the_labels_and_idle_qubits_keep_their_phase():
    problem = qaoa.Problem.from_terms([(1.0, ["b", "c"])], labels="abc")
    named = qaoa.x_mixer({"c": 3, "a": 1, "b": 2}), qaoa.warm_start({"c": 0, "b": 1, "a": 0.5}, epsilon=0.25)
    circuit = QuantumCircuit(3)
    for qubit, one in enumerate([0.5, 0.75, 0.25]):
        circuit.ry(2 * math.asin(one**0.5), qubit)
    even = QuantumCircuit(3)
    even.h(range(3))
    for initial, start in ((named[1], circuit), (None, even)):
        start.rzz(0.8, 1, 2)
        for qubit in range(3):
            start.rx(0.6 * (qubit + 1), qubit)
        state = qaoa.simulate(problem, 0.4, 0.3, mixer=named[0], initial=initial, backend="numpy")
        assert state.amplitudes(all_strings(3)).value == pytest.approx(
            Statevector(start).reverse_qargs().data, abs=1e-6
        )


def _measured():
    circuit = QuantumCircuit(3)
    circuit.measure_all()
    return circuit


def _with_parameters(count):
    circuit = QuantumCircuit(3)
    for parameter in ParameterVector("t", count):
        circuit.rx(parameter, 0)
    return circuit


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"gamma": [[1, 2, 3]]}, r"gamma has shape \(1, 3\).*\(1, 2\) for an angle for each term"),
        (lambda: {"beta": [[1, 2]]}, r"beta has shape \(1, 2\).*\(1, 3\) for an angle for each qubit"),
        (lambda: {"beta": [[1, 2, 3]], "mixer": qaoa.xy_mixer([(0, 1)])}, r"\(1, 1\) for an angle for each pair"),
        (lambda: {"gamma": [[1, 2], [3]]}, "equally long rows"),
        (lambda: {"mixer": qaoa.xy_mixer([(0, "z")])}, "names 'z', which is not among the labels"),
        (lambda: {"mixer": qaoa.xy_mixer([(1, 1)])}, "two different labels"),
        (lambda: {"mixer": qaoa.xy_mixer([0, 1])}, "list of pairs"),
        (lambda: {"mixer": qaoa.xy_mixer("star")}, "'ring' or 'complete'"),
        (lambda: {"mixer": qaoa.x_mixer([1, 2])}, "2 entries, but the problem has 3 qubits"),
        (lambda: {"mixer": qaoa.x_mixer({0: 1, 1: 1})}, r"no entry for the qubits \[2\]"),
        (lambda: {"mixer": qaoa.warm_start_mixer(), "initial": qaoa.dicke(1)}, "must be a product"),
        (lambda: {"mixer": _with_parameters(2)}, "one parameter"),
        (lambda: {"mixer": QuantumCircuit(4)}, "4 qubits, but the problem has 3"),
        (lambda: {"mixer": qaoa.dicke(1)}, "mixer comes from"),
        (lambda: {"mixer": "xy"}, "xy_mixer.*no file 'xy'"),
        (lambda: {"initial": _with_parameters(1)}, "no parameters"),
        (lambda: {"initial": _measured()}, "measurements"),
        (lambda: {"initial": "01"}, "2 entries"),
        (lambda: {"initial": [0.5, 0.5, 0.5]}, "warm_start"),
        (lambda: {"initial": qaoa.dicke(4)}, "4 ones"),
        (lambda: {"initial": qaoa.dicke(1.5)}, "whole number"),
        (lambda: {"initial": qaoa.warm_start([0, 1, -1])}, "between 0 and 1"),
        (lambda: {"initial": qaoa.product_state([[1, 1]] * 3)}, "norm of 1"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        qaoa.energy(nx.path_graph(3), **{"gamma": [1], "beta": [1], **arguments()})
