"""One run of a state that is near the limit of a card and its host.

``labs N FILE`` takes the angles of depth 12 from a table of published results, and compares with its figures. The table
is JSON: a list of rows with ``n``, ``p``, ``gamma``, ``beta``, ``mean_merit_factor`` and ``optimum_probability``.
``maxcut GRAPH`` takes the fixed angles, and with ``--cones`` compares with the light cones' value.
"""

import argparse
import json
from pathlib import Path

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress import qaoa
from qtensor_compress.units import format_bytes


def labs(arguments, options):
    qubits = int(arguments.subject)
    row = next(row for row in json.loads(arguments.table.read_text()) if (row["n"], row["p"]) == (qubits, 12))
    found = qaoa.distribution(qaoa.Problem.labs(qubits), row["gamma"], row["beta"], **options)
    figures = {
        "mean_merit_factor": found.mean(lambda energy: qubits**2 / (2 * energy)),
        "optimum_probability": found.optimum_probability,
    }
    for name, ours in figures.items():
        print(f"{name}: {ours:.7g} ± {ours.error_estimate:.1g}; published {row[name]:.7g}; {ours / row[name] - 1:+.4%}")
    print(f"the lowest energy is {found.optimum:g}, of {found.counts[0]} strings")
    return found.report


def maxcut(arguments, options):
    graph = arguments.subject
    job = (common.cubic(int(graph)) if graph.isdigit() else qc.readers.read_problem(graph).problem,)
    job += qaoa.fixed_angles(arguments.p)
    result = qaoa.energy(*job, route="state", **options)
    print(f"expected cut: {result.value:.6f} ± {result.report.error_estimate:.1g}")
    if arguments.cones:
        print(f"by light cones: {qaoa.energy(*job, route='cones', tolerance=0).value:.6f}")
    return result.report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", choices=("labs", "maxcut"))
    parser.add_argument("subject", help="the number of qubits, or the path of a graph")
    parser.add_argument("table", nargs="?", type=Path)
    parser.add_argument("--p", type=int, default=8)
    parser.add_argument("--cones", action="store_true")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--memory")
    parser.add_argument("--host-memory", default=0)
    arguments = parser.parse_args()
    options = {"memory": arguments.memory, "host_memory": arguments.host_memory}
    for _ in range(arguments.runs):
        report = {"labs": labs, "maxcut": maxcut}[arguments.work](arguments, options)
        times = f"{report.compile_seconds:.1f} compiling and {report.plan_seconds:.1f} planning"
        print(f"{report.total_seconds:.2f} s, of which {times}; predicted {report.predicted_seconds:.1f} s")
        peaks = f"{format_bytes(report.peak_bytes)}, and {format_bytes(report.host_peak_bytes)} on the host"
        print(f"{report.precision} at a ratio of {report.ratio:.1f}, in {peaks}", *report.notes, flush=True)
    print(common.describe(report.device == "gpu"))


if __name__ == "__main__":
    main()
