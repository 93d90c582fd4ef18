"""The cost model on a seeded suite: are budgets kept, and are its predictions and error bars true?"""

import argparse
import concurrent.futures
import contextlib
import functools
import itertools
import multiprocessing
import re
import warnings
from typing import Any, NamedTuple

import numpy as np

import qtensor_compress as qc
from benchmarks import common
from benchmarks.cases import cases
from qtensor_compress.driver.setting import Setting
from qtensor_compress.network.network import binarise

LEAST_BUDGET = 1 << 20
#: What the interpreter may add to a run, outside the budget: the plan's programs, and the caller's arrays.
INTERPRETER_BYTES = 1 << 20


class Row(NamedTuple):
    report: Any
    error: float
    allowed: float
    seen_bytes: int  # by the operating system, or by the GPU's driver


class Plans(NamedTuple):
    dense: qc.Plan
    by_strategy: dict[str, qc.Plan]  # the planner's own choice first, then those that differ from it
    options: dict[str, Any]
    refused: bool


def plans_of(number, extra_qubits, library, strategies, threads):
    """A job that is refused is planned for the memory that the refusal names."""
    case = next(itertools.islice(cases(extra_qubits), number, None))
    dense = case.plan(backend=library, threads=threads)
    budget = case.share and max(LEAST_BUDGET, int(case.share * dense.predicted_peak_bytes))
    options = {"backend": f"{library}_compressed", "memory": budget, "tolerance": case.tolerance, "threads": threads}
    try:
        plans = {"auto": case.plan(**options)}
    except MemoryError as refusal:
        print(case.name, "refused:", refusal, flush=True)
        options["memory"] = int(re.search(r"(\d+) bytes", str(refusal))[1])
        plans = {"auto": case.plan(**options)}
    for strategy in strategies:
        with contextlib.suppress(MemoryError):
            plan = case.plan(strategy=strategy, **options)
            if all(plan.to_json() != other.to_json() for other in plans.values()):
                plans[strategy] = plan
    return Plans(dense, plans, options, options["memory"] != budget)


def reference(case, plan, library, threads):
    """The true value. That of an amplitude is cotengra's in complex128, since its sums cancel."""
    dense = case.run(backend=library, threads=threads, plan=plan).value
    if case.scale:
        return dense
    binary, xp = binarise(*case.run.args), common.array_module(library == "cupy")
    tree = common.cotengra_tree(binary.network, plan.contractions[0].path)
    return np.reshape(tree.contract([xp.asarray(array, complex) for array in binary.arrays]).tolist(), dense.shape)


def run(case, exact, strategy, plan, options):
    with common.watched_memory(plan.machine.kind == "gpu") as seen:
        result = case.run(strategy=strategy, plan=plan, **options)
    report, error = result.report, float(np.linalg.norm(result.value - exact))
    allowed = case.tolerance * (case.scale or float(np.linalg.norm(exact)))
    print(
        f"{case.name} {strategy:8} {report.route:7} slices {report.slices:<4} ratio {report.ratio:4.1f} "
        f"MiB: budget {report.budget_bytes / 2**20:.1f} predicted {report.predicted_peak_bytes / 2**20:.1f} "
        f"ledger {report.peak_bytes / 2**20:.1f} seen {seen.peak_bytes / 2**20:.1f} "
        f"time {report.seconds:.2f}/{report.predicted_seconds:.2f} +{report.estimate_seconds:.2f} "
        f"error/allowed {error / allowed:.2f} estimate {report.error_estimate / allowed:.2f} notes {len(report.notes)}",
        flush=True,
    )
    return Row(report, error, allowed, seen.peak_bytes)


def measure(case, plans, library, threads):
    """The runs, how many times slower the chosen one was than the best, and whether the budget was refused."""
    exact, rows = reference(case, plans.dense, library, threads), []
    for strategy, plan in plans.by_strategy.items():
        # One that is predicted to take several times as long cannot be the best.
        if not rows or plan.predicted_seconds < 1 + 3 * rows[0].report.seconds:
            rows.append(run(case, exact, strategy, plan, plans.options))
    totals = [row.report.seconds + row.report.estimate_seconds for row in rows]
    return rows, totals[0] / min(totals), plans.refused


def share(name, flags):
    print(f"{name}: {sum(flags)} of {len(flags)}")


def summarise(outcomes):
    rows = [row for own, _, _ in outcomes for row in own]
    lossy = [row for row in rows if row.report.compressed_tensors]
    exact = [row for row in rows if not row.report.compressed_tensors]
    share("cases that ran in their own budget", [not refused for _, _, refused in outcomes])
    share("ledger's peak within the budget", [r.peak_bytes <= r.budget_bytes for r, *_ in rows])
    share("seen peak within the budget", [seen <= r.budget_bytes for r, *_, seen in rows])
    share("  or within 1 MiB more", [seen <= r.budget_bytes + INTERPRETER_BYTES for r, *_, seen in rows])
    for name, some, margin in (("exact", exact, 0.15), ("lossy", lossy, 0.3)):
        peaks = [(r.predicted_peak_bytes, r.peak_bytes, seen) for r, *_, seen in some]
        share(
            f"{name} runs, prediction within {margin:.0%} of the ledger",
            [abs(p - h) <= margin * h for p, h, _ in peaks],
        )
        share("  of the seen peak, from 8 MiB", [abs(p - s) <= margin * s for p, h, s in peaks if h >= 8 << 20])
    share("error within the tolerance", [error <= allowed for _, error, allowed, _ in lossy])
    share("error within three tolerances, or flagged", [e <= 3 * a or not r.tolerance_met for r, e, a, _ in lossy])
    share("error within three estimates", [error <= 3 * r.error_estimate for r, error, *_ in lossy])
    share("exact runs within the tolerance, or flagged", [e <= a or not r.tolerance_met for r, e, a, _ in exact])
    share("runs that said that they missed", [not r.tolerance_met for r, *_ in rows])
    if lossy:
        estimate, error = np.median([(r.error_estimate / a, e / a) for r, e, a, _ in lossy], axis=0)
        print(f"median estimate over median error: {estimate / error:.2f}")
    if rounded := [error / r.float32_estimate for r, error, *_ in exact if r.float32_estimate]:
        print(
            f"{len(rounded)} exact amplitudes, error over float32's estimate: {min(rounded):.2g} to {max(rounded):.2g}"
        )
    share(
        "runs of over a second, time within a factor of 2",
        [0.5 <= r.seconds / r.predicted_seconds <= 2 for r, *_ in rows if r.seconds > 1],
    )
    share("choice within 1.3 times the best strategy tried", [slowdown <= 1.3 for _, slowdown, _ in outcomes])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--extra-qubits", type=int, default=0)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--every", type=int, default=1, help="run every nth case")
    parser.add_argument("--planners", type=int, default=2, help="processes that plan all cases before any is run")
    parser.add_argument("--no-rivals", action="store_true", help="skip forced slicing and forced dense")
    arguments = parser.parse_args()
    print(common.describe(arguments.gpu))
    warnings.simplefilter("ignore")
    chosen = dict([*enumerate(cases(arguments.extra_qubits))][:: arguments.every])
    library = "cupy" if arguments.gpu else "numpy"
    # A user's first long job does this.
    Setting.of(qc.Options.of(backend=library, threads=arguments.threads), running=True).calibrate()
    strategies = ("compress",) if arguments.no_rivals else ("compress", "slice", "dense")
    setting = {"library": library, "threads": arguments.threads}
    plan = functools.partial(plans_of, extra_qubits=arguments.extra_qubits, strategies=strategies, **setting)
    with concurrent.futures.ProcessPoolExecutor(arguments.planners, multiprocessing.get_context("spawn")) as pool:
        planned = [*pool.map(plan, chosen)]
    # A run that misses its tolerance plans again, and loading the annealer for that is not the run's memory.
    qc.plan(*common.amplitude_network(common.cubic(48), *qc.qaoa.fixed_angles(3)), machine="v100", memory="8MiB")
    outcomes = []
    with contextlib.suppress(KeyboardInterrupt):
        for case, plans in zip(chosen.values(), planned, strict=True):
            try:
                outcomes.append(measure(case, plans, **setting))
            except MemoryError as error:
                print(case.name, "FAILED:", error, flush=True)
    print(f"cases that ran: {len(outcomes)} of {len(chosen)}")
    summarise(outcomes)


if __name__ == "__main__":
    main()
