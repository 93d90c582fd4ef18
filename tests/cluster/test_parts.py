import functools
import multiprocessing
import pickle
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress.cluster import shares
from qtensor_compress.cluster.parts import run_parts
from qtensor_compress.options import Options

#: ``{"value": i}``, from callables that a fresh process can import.
WORK = functools.partial(dict.fromkeys, ["value"])


def run(work, costs, **options):
    return run_parts(work, costs, identity="problem", stage="seed 0", options=Options(**options))


@pytest.fixture(scope="module", params=["threads", "processes", "dask"])
def executor(request):
    if request.param == "threads":
        with ThreadPoolExecutor(2) as pool:
            yield pool
    elif request.param == "processes":
        with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        distributed = pytest.importorskip("distributed")
        settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
            yield client.get_executor()


def test_serial_parts_run_only_when_asked_for():
    ran = []
    results = run(lambda index: ran.append(index) or {}, [1, 5, 2])
    assert (next(results), ran) == ((0, {}, False), [0])


@pytest.mark.parametrize("count", [0, 1, 500])
def test_executor_yields_every_part_in_order(executor, count):
    costs = np.random.default_rng(0).random(count) * 1e-3
    assert list(run(WORK, costs, executor=executor)) == [(i, {"value": i}, False) for i in range(count)]


def test_failure_in_a_worker_is_raised_and_the_executor_stays_usable(executor):
    with pytest.raises(KeyError, match="1"):
        list(run({0: {}, 2: {}}.__getitem__, [1] * 3, executor=executor))
    assert len(list(run(WORK, [1] * 3, executor=executor))) == 3


def test_executor_resumes_a_serial_checkpoint_and_completes_it(executor, tmp_path):
    first = run(WORK, [1] * 6, checkpoint=tmp_path)
    next(first), next(first), first.close()
    second = list(run(WORK, [1] * 6, checkpoint=tmp_path, executor=executor))
    assert second == [(i, {"value": i}, i < 2) for i in range(6)]
    assert list(run(None, [1] * 6, checkpoint=tmp_path, executor=executor)) == [
        (i, {"value": i}, True) for i in range(6)
    ]


def test_costliest_part_goes_first_and_its_failure_cancels_the_rest():
    class FirstOnly:
        def __init__(self):
            self.futures = []

        def submit(self, function, *args):
            self.futures.append(Future())
            if len(self.futures) == 1:
                self.futures[0].set_exception(ValueError(list(function(*args))))
            return self.futures[-1]

    pool = FirstOnly()
    with pytest.raises(ValueError, match=r"\[2\]"):
        list(run(WORK, [1, 2, 9, 3], executor=pool))
    assert [future.cancelled() for future in pool.futures] == [False, True, True, True]


class Pickling(ThreadPoolExecutor):
    """Sends each task as another process would get it, and notes its size."""

    def __init__(self):
        super().__init__(1)
        self.sent_bytes = []

    def submit(self, function, *args):
        message = pickle.dumps(args)
        self.sent_bytes.append(len(message))
        return super().submit(function, *pickle.loads(message))


def test_a_batch_takes_only_its_own_share_of_the_plan():
    job = nx.random_regular_graph(3, 20, seed=1), [0.4, 0.8, 0.3], [0.6, 0.45, 0.2]
    options = {"route": "cones", "backend": "numpy"}
    with Pickling() as pool:
        assert qc.qaoa.energy(*job, executor=pool, **options).value == qc.qaoa.energy(*job, **options).value
    assert max(pool.sent_bytes) < len(pickle.dumps(qc.qaoa.plan(*job, **options))) / 3


@pytest.mark.parametrize("route", ["cones", "state"])
def test_gradient_is_the_same_after_being_sent(route):
    job = nx.complete_graph(14), [0.4, 0.8], [0.6, 0.45]
    with Pickling() as pool:
        spread, serial = (qc.qaoa.gradient(*job, route=route, backend="numpy", executor=e) for e in (pool, None))
    assert spread.report.moved_bytes
    assert [*spread.d_gamma, *spread.d_beta] == pytest.approx([*serial.d_gamma, *serial.d_beta], abs=1e-4)


def test_work_is_pickled_once_for_all_batches():
    pickled = []

    class Counted:
        def __reduce__(self):
            pickled.append(self)
            return functools.partial, (WORK,)

    with Pickling() as pool:
        assert len(list(run(Counted(), [1] * 40, executor=pool))) == 40
    assert len(pickled) == 1


def test_energy_is_the_same_on_an_executor_and_from_its_checkpoint(executor, tmp_path):
    problem = nx.random_regular_graph(3, 20, seed=1), [0.4, 0.8], [0.6, 0.45]
    options = {"backend": "numpy_compressed", "compress_above": 4, "checkpoint": tmp_path}
    spread = qc.qaoa.energy(*problem, executor=executor, **options)
    resumed = qc.qaoa.energy(*problem, **options)
    for path in tmp_path.glob("parts-*"):
        path.unlink()
    serial = qc.qaoa.energy(*problem, **options)
    assert spread.report.compressed_tensors
    assert spread.value == resumed.value == serial.value
    assert spread.report.error_estimate == resumed.report.error_estimate == serial.report.error_estimate
    assert resumed.report.resumed_parts > spread.report.resumed_parts == serial.report.resumed_parts == 0


def test_what_is_no_executor_is_refused():
    with pytest.raises(TypeError, match="executor must be"):
        list(run(WORK, [1], executor=4))


@pytest.mark.parametrize("cost", [0, 1e-4, 1e-2])
def test_tiny_parts_are_batched(cost):
    batches = shares.batches(range(20_000), [cost] * 20_000)
    assert 16 <= len(batches) <= 257
    assert [index for batch in batches for index in batch] == list(range(20_000))


@pytest.mark.parametrize("spread", [0, 0.5, 1.5])
def test_rounds_are_balanced_by_cost(spread):
    costs = np.random.default_rng(1).lognormal(0, spread, 2000)
    rounds = shares.rounds(range(2000), costs, 4)
    assert [index for round_ in rounds for index in sorted(np.concatenate(round_))] == list(range(2000))
    assert sum(max(costs[share].sum() for share in round_) for round_ in rounds) <= 1.07 * costs.sum() / 4
