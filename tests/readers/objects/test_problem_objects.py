"""Every cost is compared, on every string, with the evaluation of the library that owns the model."""

import subprocess
import sys

import dimod
import networkx as nx
import numpy as np
import pytest
import rustworkx as rx
from qiskit.quantum_info import SparseObservable, SparsePauliOp
from qiskit_optimization import QuadraticProgram

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.circuits import Circuit
from tests.qaoa.by_qiskit import all_strings

CPU = {"backend": "numpy_compressed"}


def table(problem):
    """For each assignment of the model's variables: the best cost over the slack, and whether it is feasible."""
    strings, found = all_strings(problem.qubits), {}
    columns = (column.tolist() for column in problem.decode(strings).values())
    for cost, kept, *values in zip(problem.cost(strings), problem.feasible(strings), *columns, strict=True):
        best = (max if problem.maximize else min)(cost, found.get(tuple(values), (cost,))[0])
        found[tuple(values)] = best, kept
    return found


def check(problem, evaluate, feasible, count):
    found = table(problem)
    assert len(found) == count
    for values, (cost, kept) in found.items():
        assert kept == feasible(values)
        assert (cost == pytest.approx(evaluate(values), abs=1e-7)) == kept
    assert found[(max if problem.maximize else min)(found, key=found.get)][1]


def knapsack():
    program = QuadraticProgram()
    for name in "abc":
        program.binary_var(name)
    program.maximize(10, [3, 4, 5], {("a", "c"): -1.5})
    program.linear_constraint([2, 3, 4], "<=", 6, "weight")
    return program


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
def test_dimod_binary_models(vartype):
    model = dimod.BQM({"z": 1.5, (1, 2): 0, 7: -2, "idle": 0}, {("z", 7): 3, ((1, 2), "z"): -0.7}, 4.25, vartype)
    polynomial = dimod.BinaryPolynomial({"abc": 2, "b": -1, "": 3, "dc": 0.5, "abcd": -1.25}, vartype)
    for source in (model, polynomial, dimod.QM.from_bqm(model)):
        problem = qaoa.as_problem(source)
        assert problem.labels == (tuple("abcd") if source is polynomial else tuple(model.variables))
        assert not problem.maximize and problem.decode("0000")[problem.labels[0]] == (vartype == "SPIN")
        for bits in all_strings(4):
            assert problem.cost(bits) == pytest.approx(source.energy(problem.decode(bits)))


@pytest.mark.parametrize("seed", range(12))
def test_random_quadratic_programs(seed):
    rng, program = np.random.default_rng(seed), QuadraticProgram()
    program.binary_var("x"), program.integer_var(-2, 2, "n"), program.binary_var("y"), program.integer_var(3, 3, "k")
    (program.maximize if seed % 2 else program.minimize)(rng.normal(), rng.normal(size=4), rng.normal(size=(4, 4)))
    point, linear = [1, rng.integers(-2, 3), 0, 3], rng.integers(-3, 4, 4) * [1, 0.1, 2.5][seed % 3]
    program.linear_constraint(linear, ["<=", ">=", "==", "<="][seed % 4], linear @ point + 0.01 * (seed % 4 == 3))
    program.quadratic_constraint({"y": 1}, {("x", "n"): 1}, ">=" if seed < 6 else "<=", point[1])
    problem = qaoa.as_problem(program, penalty="auto", variable_bits=3)
    assert problem.labels[:5] == ("x", "n@0", "n@1", "n@2", "y") and problem.maximize == bool(seed % 2)

    def feasible(values):  # Qiskit's own test allows no rounding in an inequality
        broken = program.get_feasibility_info(list(values))[2]
        return all(abs(own.evaluate(list(values)) - own.rhs) < 1e-9 for own in broken)

    check(problem, lambda values: program.objective.evaluate(list(values)), feasible, 20)


def test_dimod_constrained_model():
    x, y, s = dimod.Binary("x"), dimod.Binary("y"), dimod.Spin("s")
    n, r = dimod.Integer("n", lower_bound=1, upper_bound=3), dimod.Real("r", lower_bound=-1, upper_bound=0.5)
    model = dimod.CQM()
    model.set_objective(-3 * x * s - 2 * y + n * n - 4 * n * x + r + 7)
    model.add_constraint(x + y <= 1), model.add_constraint(n + s + 2 * r + 1 >= 3), model.add_constraint(x <= 5)
    problem = qaoa.as_problem(model, penalty="auto", variable_bits=2)

    def named(values):
        return dict(zip(model.variables, values, strict=True))

    check(problem, lambda v: model.objective.energy(named(v)), lambda v: model.check_feasible(named(v)), 8 * 3 * 4)
    assert {*problem.decode(all_strings(problem.qubits))["r"]} == {-1, -0.5, 0, 0.5}
    model.add_constraint(x - y == 0, weight=2.0)
    with pytest.raises(ValueError, match="is soft"):
        qaoa.as_problem(model, penalty=1, variable_bits=2)


def test_a_given_penalty_weighs_the_squared_miss():
    program = knapsack()
    for values, (cost, _) in table(qaoa.as_problem(program, penalty=2.5)).items():
        miss = max(0, np.dot([2, 3, 4], values) - 6)
        assert cost == pytest.approx(program.objective.evaluate(list(values)) - 2.5 * miss**2)
    free = qaoa.as_problem(program, penalty=0)
    assert free.qubits == 3 and free.cost("111") == 20.5 and not free.feasible("111")


def test_sense_and_variables_follow_through_every_function():
    program = knapsack()
    problem, angles = qaoa.as_problem(program, penalty="auto"), ([0.01], [0.3])
    assert qaoa.distribution(problem, *angles, **CPU).optimum == 17
    samples = qaoa.sample(problem, *angles, 4000, **CPU)
    assert samples.best == {"a": 1, "b": 1, "c": 0}
    assert (samples.feasible == (np.dot([2, 3, 4], [*samples.variables.values()]) <= 6)).all()
    with pytest.raises(ValueError, match="reward a miss"):
        qaoa.optimize(problem, 1, maximize=False)
    program.remove_linear_constraint(0)
    assert qaoa.optimize(problem=program, p=1, **CPU).value > qaoa.as_problem(program).constant + 2


def test_equal_costs_keep_their_own_variables():
    spins = dimod.BQM({"a": 1}, {("a", "b"): 2}, 0, "SPIN")
    bits = dimod.BQM({"a": -6, "b": -4}, {("a", "b"): 8}, 3, "BINARY")
    assert qaoa.as_problem(spins) == qaoa.as_problem(bits)
    assert qaoa.sample(spins, [0], [0], 99, **CPU).best == {"a": -1, "b": 1}
    assert qaoa.sample(bits, [0], [0], 99, **CPU).best == {"a": 1, "b": 0}


def test_qiskit_operators():
    operator = SparsePauliOp(["IIZZ", "IZIZ", "IIII", "IIZZ", "IIIZ", "XIII"], [1, -2, 3, 0.5, 0.25, 0])
    strings = all_strings(4)[:, ::-1]
    for source in (operator, SparseObservable(operator), (operator - SparsePauliOp("IIII", 2), 2.0)):
        assert np.allclose(qaoa.as_problem(source).cost(strings), operator.to_matrix().diagonal())
    assert qaoa.as_problem(operator, maximize=True).maximize
    assert qaoa.to_sparse_pauli_op(operator).equiv(operator)
    for faulty, message in [(SparsePauliOp("ZX"), "term X0 Z1"), (SparsePauliOp("Z", 1j), "Hermitian")]:
        with pytest.raises(ValueError, match=message):
            qaoa.energy(faulty, [0.1], [0.2])


def test_what_read_problem_gives_is_a_problem(file):
    read = qc.readers.read_problem(file("0 1 2\n1 2 -0.5\n"))
    assert qaoa.distribution(read, [0.0], [0.0], **CPU).optimum == 2
    assert qc.expectation(Circuit(3), read, **CPU).value == pytest.approx(0, abs=1e-6)


def test_rustworkx_graphs():
    graph = rx.PyGraph()
    graph.add_nodes_from([None] * 5)
    graph.add_edges_from([(3, 4, 2.5), (0, 2, None), (2, 3, {"weight": -1}), (4, 3, 1), (0, 1, 9)])
    graph.remove_node(1)
    problem = qaoa.as_problem(graph)
    assert problem.labels == (0, 2, 3, 4) and problem.maximize
    assert problem.terms == ((-1.75, (2, 3)), (-0.5, (0, 1)), (0.5, (1, 2)))
    assert qaoa.Problem.maxcut(graph, weight=None).cost("0001") == 2
    named = nx.Graph([("b", "a", {"weight": 2}), ("a", (0, 1), {"weight": 3})])
    converted = rx.networkx_converter(named, keep_attributes=True)
    assert qaoa.as_problem(converted) == qaoa.as_problem(named)
    assert qaoa.Problem.independent_set(rx.networkx_converter(named)) == qaoa.Problem.independent_set(named)
    assert qaoa.xy_mixer(converted) == qaoa.xy_mixer(named)
    with pytest.raises(ValueError, match="undirected"):
        qaoa.as_problem(rx.generators.directed_path_graph(3))


def test_problems_serve_as_observables():
    sources = [
        dimod.BinaryPolynomial({"ab": 2, "": 3}, "SPIN"),
        rx.generators.path_graph(2),
        dimod.BQM({0: 1}, {}, 4, "BINARY"),
    ]
    assert np.allclose(qc.expectation(Circuit(2), sources, **CPU).value, [5, 0, 4])


def changed(change):
    change(program := knapsack())
    return program


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        (knapsack(), {}, "'weight'.*--penalty"),
        (knapsack(), {"penalty": -1}, "negative"),
        (knapsack(), {"penalty": "big"}, "'auto'"),
        (knapsack(), {"penalty": np.nan}, "finite"),
        (knapsack(), {"penalty": 1e14}, "rounding would lose"),
        (changed(lambda p: p.integer_var(0, 9, "n")), {"penalty": 1, "variable_bits": 3}, "--variable-bits 4"),
        (changed(lambda p: p.continuous_var(0, 1, "r")), {"penalty": 1}, "'r' is continuous"),
        (changed(lambda p: p.integer_var(name="n")), {"penalty": 1, "variable_bits": 8}, "unbounded"),
        (changed(lambda p: p.linear_constraint([2, 2, 4], "==", 3, "odd")), {"penalty": 1}, "No values.*'odd'"),
        (changed(lambda p: p.linear_constraint([1, np.pi, np.e], "<=", 4)), {"penalty": 1}, "no common unit"),
        (dimod.BinaryPolynomial({tuple(range(40)): 1}, "BINARY"), {}, "limit of 2,000,000"),
        (dimod.BQM({0: np.inf}, {}, 0, "SPIN"), {}, "finite"),
        (nx.path_graph(2), {"penalty": 1}, "not a Graph"),
    ],
)
def test_refusals(source, arguments, message):
    with pytest.raises(ValueError, match=message):
        qaoa.as_problem(source, **arguments)


def test_no_library_is_imported_for_others():
    script = """if True:
        import sys, networkx
        from qtensor_compress import qaoa, readers
        qaoa.as_problem(networkx.path_graph(2)), qaoa.to_qiskit
        assert not {"qiskit", "qiskit_optimization", "dimod", "rustworkx", "highspy"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", script], check=True)
