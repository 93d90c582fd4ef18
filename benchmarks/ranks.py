"""One QAOA state on several MPI ranks of one thread each. The script starts ``mpiexec`` itself.

least GRAPH          the least memory in which 1, 2 and 4 ranks run
speed GRAPH          two ranks beside one
traffic GRAPH...     bytes exchanged on 2 and 4 ranks, beside the plan's and a dense state's
kills GRAPH          SIGKILL at ten random moments of a job that saves after every pass, each resumed
card GRAPH           two ranks on one GPU, each with too little memory for the state
plans GRAPH...       predictions for 8 and 64 H100 cards
"""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx

import qtensor_compress as qc
from benchmarks import common
from qtensor_compress.cluster import ranks, snapshots
from qtensor_compress.units import format_bytes

CPU = {"backend": "numpy_compressed", "threads": 1}
#: What each of two ranks on a card gets, of the least memory that one needs.
CARD_SHARE = 0.65


def cubic(vertices):
    """An odd last vertex cuts an edge in two."""
    graph = nx.random_regular_graph(3, vertices - vertices % 2, seed=0)
    if vertices % 2:
        graph.remove_edge(*(edge := next(iter(graph.edges))))
        graph.add_edges_from((end, vertices - 1) for end in edge)
    return qc.qaoa.Problem.maxcut(graph)


def job_of(graph, p):
    problem = cubic(int(graph)) if graph.isdigit() else qc.readers.read_problem(graph).problem
    return problem, *qc.qaoa.fixed_angles(p)


def killing(fraction, seconds):
    """A ``progress`` that kills this rank so many seconds after that fraction of the work."""

    def progress(done):
        if done > fraction and not signal.getitimer(signal.ITIMER_REAL)[0]:
            signal.signal(signal.SIGALRM, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
            signal.setitimer(signal.ITIMER_REAL, seconds)

    return progress


def as_rank(out, graph, p, runs=1, kill_after=None, **options):
    job, options = job_of(graph, p), {"route": "state", "mpi": True, **options}
    if kill_after:
        snapshots._WORK_PER_COST = 0  # So short a job would hardly save, and no kill would fall within a save.
    plan, progress = qc.qaoa.plan(*job, **options), kill_after and killing(*kill_after)
    results = [qc.qaoa.energy(*job, plan=plan, progress=progress, **options) for _ in range(runs)]
    (state,) = plan.contractions
    seen = {
        "value": results[-1].value,
        "seconds": statistics.median(result.report.seconds for result in results[runs > 1 :]),
        "fixed_bytes": state.machine.fixed_bytes,
        "planned_bytes": plan.predicted_exchanged_bytes,
        "dense_bytes": sum(own.sent * 8 << own.tensor.segment_bits for own in state.sharding.trades.values()),
    }
    if ranks.is_root():
        Path(out).write_text(json.dumps(results[-1].report.as_dict() | seen))


def launch(count, graph, p, **options):
    """What rank 0 saw, or ``None`` if the job was killed as asked."""
    with tempfile.TemporaryDirectory() as folder:
        out, killed = Path(folder, "seen.json"), "kill_after" in options
        settings = json.dumps({"out": str(out), "graph": graph, "p": p, **options})
        command = ["mpiexec", "-n", str(count), sys.executable, "-m", "benchmarks.ranks", "rank", settings]
        subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=killed, check=not killed)
        return json.loads(out.read_text()) if out.exists() else None


def least_bytes(count, graph, p, **options):
    return common.least_bytes(qc.qaoa.plan, *job_of(graph, p), route="state", ranks=count, **options)


def shown(count, seen, exact=None):
    sizes = (format_bytes(seen[name]) for name in ("budget_bytes", "peak_bytes", "predicted_peak_bytes"))
    text = "{} rank(s) with {} each: peak {} (planned {})".format(count, *sizes)
    text += f", {seen['value']:.5f} ± {seen['error_estimate']:.5f} in {seen['seconds']:.2f} s"
    if exact is not None:
        text += f", off by {abs(seen['value'] - exact):.5f}"
    if sent := seen["exchanged_bytes"]:
        text += f"; sent {format_bytes(sent)}, {sent / seen['planned_bytes']:.2f} of the plan"
        text += f" and 1/{seen['dense_bytes'] / sent:.1f} of dense"
    if seen["host_peak_bytes"]:
        text += f"; {format_bytes(seen['host_peak_bytes'])} pinned"
    print(text, *seen["notes"], flush=True)
    return seen


def least(graph, p, exact):
    one, _, four = (
        shown(count, launch(count, graph, p, memory=least_bytes(count, graph, p, **CPU), **CPU), exact)
        for count in (1, 2, 4)
    )
    share, fixed = four["budget_bytes"] / one["budget_bytes"], format_bytes(four["fixed_bytes"])
    print(f"Each of four ranks has {share:.0%} of the memory of one, with its fixed scratch of {fixed}.")


def speed(graph, p, exact):
    options = {"memory": 4 * least_bytes(1, graph, p, **CPU), "runs": 6, **CPU}
    pairs = [[shown(n, launch(n, graph, p, **options), exact)["seconds"] for n in (1, 2)] for _ in range(3)]
    gain = statistics.median(one / two for one, two in pairs)
    print(f"Two ranks are {gain:.2f} times as fast, at a load of {os.getloadavg()[0]:.1f}.")


def traffic(graph, p, exact):
    for count in (2, 4):
        need = least_bytes(count, graph, p, **CPU)
        for memory in (need, 3 * need // 2, 4 * need):
            shown(count, launch(count, graph, p, memory=memory, **CPU), exact)


def kills(graph, p, exact):
    """A plan that fills the memory of two ranks needs twice as much on one."""
    need, chance = least_bytes(1, graph, p, **CPU), random.Random(0)
    first, options = {"memory": 2 * need, **CPU}, {"memory": 4 * need, **CPU}
    for _ in range(10):
        before, after, moment = chance.choice((1, 2)), chance.choice((1, 2)), chance.uniform(0, 0.9)
        with tempfile.TemporaryDirectory() as folder:
            if launch(before, graph, p, checkpoint=folder, kill_after=(moment, chance.uniform(1e-3, 0.03)), **first):
                raise SystemExit("The job ended before it could be killed.")
            resumed = launch(after, graph, p, checkpoint=folder, **options)
            # The unbroken run takes the same plan from the checkpoint.
            for path in Path(folder).glob("parts-*"):
                path.unlink()
            gap = abs(resumed["value"] - launch(1, graph, p, checkpoint=folder, **options)["value"])
        step = resumed["resumed_steps"]
        print(f"Killed at {moment:.0%} on {before}, resumed on {after} at step {step}: off by {gap:.0e}", flush=True)
        if gap > 1e-9:
            raise SystemExit("It differs from the unbroken run.")


def card(graph, p, exact):
    options = {"backend": "cupy_compressed"}
    need = least_bytes(1, graph, p, **options)
    print(f"One rank needs {format_bytes(need)}.", flush=True)
    shared = shown(2, launch(2, graph, p, memory=int(CARD_SHARE * need), **options), exact)
    if exact is None:
        exact = shown(1, launch(1, graph, p, memory=3 * need, **options))["value"]
    allowed = qc.options.Options.tolerance * sum(abs(weight) for weight, _ in job_of(graph, p)[0].terms)
    print(f"Off by {abs(shared['value'] - exact):.5f}, where the tolerance allows {allowed:.5f}.")
    if abs(shared["value"] - exact) > allowed:
        raise SystemExit("The energy is wrong.")


def plans(graph, p, exact):
    for count in (8, 64):
        plan = qc.qaoa.plan(*job_of(graph, p), route="state", machine="h100", ranks=count, link="50GB")
        peak, sent = map(format_bytes, (plan.predicted_peak_bytes, plan.predicted_exchanged_bytes))
        print(f"{plan.ranks} cards: {peak} each, {sent} sent, {plan.predicted_seconds / plan.ranks:.2f} s", flush=True)


def main():
    if sys.argv[1:2] == ["rank"]:
        return as_rank(**json.loads(sys.argv[2]))
    cases = {case.__name__: case for case in (least, speed, traffic, kills, card, plans)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=cases)
    parser.add_argument("graphs", nargs="+", help="problem files, or the vertex counts of random 3-regular graphs")
    parser.add_argument("--p", type=int, default=8)
    parser.add_argument("--exact", type=float, help="the energy, if it is known")
    arguments = parser.parse_args()
    print(common.describe(arguments.case == "card"))
    for graph in arguments.graphs:
        print(graph, flush=True)
        cases[arguments.case](graph, arguments.p, arguments.exact)


if __name__ == "__main__":
    main()
