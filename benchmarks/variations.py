"""What other mixers, initial states and rows of angles cost, and how good a search from the depth alone is."""

import argparse
import sys
import time
from functools import partial

import numpy as np

from benchmarks import common
from benchmarks.peers import ROUNDING, timed
from qtensor_compress import qaoa
from qtensor_compress.units import format_bytes

#: For LABS on 14 qubits, from Shaydulin et al., "Evidence of scaling advantage for the quantum approximate
#: optimization algorithm on a classically intractable problem". γ scales as 1/n.
LABS_GAMMA = np.array([0.01667306865, 0.03378265995, 0.04285229375, 0.05051374705])
LABS_BETA = np.array([-0.2029779144, -0.1914472561, -0.2032058034, -0.1617395654])


def assets(qubits):
    """A year of daily returns, with one market factor."""
    rng = np.random.default_rng(0)
    days = rng.normal(0.0004, 0.015, (qubits, 250)) + np.outer(rng.uniform(0.5, 1.5, qubits), rng.normal(0, 0.01, 250))
    return qaoa.Problem.portfolio(250 * days.mean(axis=1), 250 * np.cov(days))


def half_of_them(qubits, p, options):
    """The problem, its angles, and a function that gives their energy."""
    problem, angles = assets(qubits), (qaoa.linear_ramp(p, -3.0, 0.6) if p else ([], []))
    named = {"mixer": qaoa.xy_mixer("ring"), "initial": qaoa.dicke(qubits // 2), "route": "state"}
    return problem, angles, partial(qaoa.energy, problem, *angles, **named, **options)


def row(name, call, repeats):
    result, first, warm = timed(lambda: call, repeats)
    report = result.report
    facts = f"{report.precision}, peak {format_bytes(report.peak_bytes)}, estimate {report.error_estimate:.1e}"
    print(f"{name:24}{result.value:12.6f}{first:8.3f} s{warm:8.4f} s  {facts}", *report.notes, flush=True)
    return result, warm if repeats else first - report.plan_seconds - report.compile_seconds


def qokit_ring(problem, gamma, beta, gpu):
    """In complex128. On a GPU its Dicke state is made there, which spares it a copy from the host."""
    from qokit import fur

    simulator, xp = (
        fur.choose_simulator_xyring("gpu" if gpu else "c")(problem.qubits, terms=problem.terms),
        common.array_module(gpu),
    )
    ones = xp.zeros(1, np.int8)
    for _ in range(problem.qubits):
        ones = xp.concatenate([ones, ones + 1])
    inside = ones == problem.qubits // 2
    start = inside * float(inside.sum()) ** -0.5

    def energy():
        # Its phases are exp(-iγC/2).
        if gpu:
            xp.copyto(xp.asarray(state := simulator._sv_device), start)
            simulator._apply_qaoa([*2 * gamma], [*beta])
        else:
            state = simulator.simulate_qaoa(2 * gamma, beta, sv0=start.astype(complex))
        return simulator.get_expectation(state, preserve_state=False) + problem.constant

    return energy


def portfolio(arguments, options):
    problem, angles, call = half_of_them(arguments.qubits, arguments.p, options)
    ours, seconds = row("ours", call, arguments.repeats)
    print(f"The default tolerance is {1e-3 * problem.scale:.1e}.")
    if arguments.qokit:
        value, first, warm = timed(partial(qokit_ring, problem, *angles, arguments.gpu), max(1, arguments.repeats))
        print(f"{'QOKit':24}{value:12.6f}{first:8.3f} s{warm:8.4f} s  {warm / seconds:.1f} times ours")
        if abs(value - ours.value) > (ROUNDING + 1e-3 * bool(ours.report.compressed_tensors)) * problem.scale:
            sys.exit("The values disagree.")


def dicke(arguments, options):
    """Both runs end by reading the energy, which counts against the Dicke state."""
    calls = (half_of_them(arguments.qubits, p, options)[2] for p in (0, 1))
    start, both = (row(f"Dicke, p = {p}", call, arguments.repeats)[1] for p, call in enumerate(calls))
    print(f"The Dicke state takes {start / (both - start):.2f} of a layer.")


def overheads(arguments, options):
    """A field on each qubit leaves the plain problem no symmetry either."""
    rng, qubits, p = np.random.default_rng(0), arguments.qubits, arguments.p
    terms = assets(qubits).terms if arguments.dense else common.cubic(qubits).terms
    problem = qaoa.Problem.from_terms([*terms, *((rng.normal(0, 0.1), [qubit]) for qubit in range(qubits))])
    angles, options = qaoa.linear_ramp(p, -0.8, 0.6), options | {"route": arguments.route}
    rows = [
        own[:, None] * rng.uniform(0.8, 1.2, (p, n))
        for own, n in zip(angles, (len(problem.terms), qubits), strict=True)
    ]
    warm = {"mixer": qaoa.warm_start_mixer(), "initial": qaoa.warm_start(rng.random(qubits), 0.25)}
    calls = {
        "plain": partial(qaoa.energy, problem, *angles),
        "warm start": partial(qaoa.energy, problem, *angles, **warm),
        "multi-angle": partial(qaoa.energy, problem, *rows),
        "plain gradient": partial(qaoa.gradient, problem, *angles),
        "multi-angle gradient": partial(qaoa.gradient, problem, *rows),
    }
    times = {name: row(name, partial(call, **options), arguments.repeats)[1] for name, call in calls.items()}
    print("In plain energies:", ", ".join(f"{name} {own / times['plain']:.2f}" for name, own in times.items()))
    print(f"The multi-angle gradient takes {times['multi-angle gradient'] / times['multi-angle']:.2f} of its energies.")


def labs(arguments, options):
    for qubits in range(10, arguments.qubits + 1):
        problem, began = qaoa.Problem.labs(qubits), time.perf_counter()
        ours, seconds = qaoa.optimize(problem, p=4, **options), time.perf_counter() - began
        theirs = qaoa.optimize(problem, gamma=LABS_GAMMA * 14 / qubits, beta=LABS_BETA, **options)
        found = f"{ours.value:.4f} in {len(ours.history)} evaluations and {seconds:.1f} s"
        print(f"{qubits}: {found}; from the published angles {theirs.value:.4f}: {ours.value / theirs.value - 1:+.2%}")


def main(words=None):
    cases = {case.__name__: case for case in (portfolio, dicke, overheads, labs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("qubits", type=int, help="for labs, the most")
    parser.add_argument("--p", type=int, default=8)
    parser.add_argument("--backend", default="numpy_compressed")
    parser.add_argument("--memory")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--route", default="state", help="for overheads")
    parser.add_argument("--dense", action="store_true", help="for overheads: a portfolio in place of a cubic graph")
    parser.add_argument("--qokit", action="store_true", help="for portfolio: also run QOKit")
    arguments = parser.parse_args(words)
    arguments.gpu = arguments.backend.startswith("cupy")
    print(common.describe(arguments.gpu), f"\n{'':24}{'value':>12}{'first':>10}{'warm':>10}")
    cases[arguments.case](arguments, {name: getattr(arguments, name) for name in ("backend", "memory", "threads")})


if __name__ == "__main__":
    main()
