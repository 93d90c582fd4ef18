"""A job of one part, saved between its passes."""

import contextlib
import dataclasses
import errno
import hashlib
import os
import signal

import networkx as nx
import numpy as np
import pytest

import qtensor_compress as qc
from qtensor_compress import qaoa
from qtensor_compress.circuits.gradients.adjoint import AdjointJob
from qtensor_compress.cluster import snapshots, work
from qtensor_compress.cluster.records import CheckpointError
from qtensor_compress.planning import choice
from qtensor_compress.storage import ledger
from tests.cluster.states import ANGLES, OBSERVABLE, circuit
from tests.support.states import brickwork, state_network

JOB = (qaoa.Problem.maxcut(nx.random_regular_graph(5, 20, seed=0)), *qaoa.fixed_angles(4))
WIDE = (qaoa.Problem.maxcut(nx.random_regular_graph(3, 24, seed=0)), *qaoa.fixed_angles(4))
SPILLING = {"route": "state", "backend": "numpy", "host_memory": "90MiB", "threads": 1}
OPTIONS = {"route": "state", "backend": "numpy_compressed", "compress_above": 14}


@pytest.fixture(autouse=True)
def always(monkeypatch):
    monkeypatch.setattr(work, "_LEAST_SAVED_SECONDS", 0)
    monkeypatch.setattr(snapshots, "_WORK_PER_COST", 0)


def stopped(call, folder, at=0.7):
    def progress(fraction):
        if fraction >= at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        call(checkpoint=folder, progress=progress)
    (path,) = folder.glob("state-*")
    return path


def energy(**options):
    return qaoa.energy(*JOB, **OPTIONS | options)


def coded(**options):
    plan = qaoa.plan(*JOB, **OPTIONS, tolerance=0.1)
    coarse = dataclasses.replace(plan.contractions[0], coded=True, error=1.2)
    return energy(plan=dataclasses.replace(plan, contractions=(coarse,)), tolerance=0.1, **options)


def contraction(**options):
    network, arrays = state_network(18, brickwork(np.random.default_rng(0), 18, 12, 2))
    return qc.contract(arrays, network.inputs, network.output, backend="numpy", **options)


CALLS = {
    "dense": lambda **options: energy(backend="numpy", compress_above=None, **options),
    "planes": energy,
    "coded": coded,
    "spilled": lambda **options: qaoa.energy(*WIDE, **SPILLING, memory="40MiB", **options),
    "distribution": lambda **options: qaoa.distribution(*JOB, backend="numpy_compressed", compress_above=14, **options),
    "network": contraction,
    "bases": lambda **options: qc.expectation(circuit(), OBSERVABLE, ANGLES, **OPTIONS, **options),
}


@pytest.mark.parametrize("name", CALLS)
def test_it_resumes_to_the_value_of_an_unbroken_run(name, tmp_path):
    unbroken = CALLS[name](checkpoint=tmp_path / "whole")
    stopped(CALLS[name], tmp_path / "broken", 0.9 if name == "bases" else 0.7)
    resumed = CALLS[name](checkpoint=tmp_path / "broken")
    assert np.array_equal(resumed.value, unbroken.value) and resumed.report.resumed_steps and not resumed.report.notes
    assert resumed.report.error_estimate == unbroken.report.error_estimate
    assert bool(resumed.report.compressed_tensors) == (name in ("planes", "coded", "distribution", "bases"))
    assert bool(resumed.report.spilled_bytes) == (name == "spilled")
    assert not [*tmp_path.glob("*/state-*")] and not ledger.held()


@pytest.mark.parametrize("runs", [1, 2])
def test_a_gradient_resumes_after_every_one_of_its_passes(runs, tmp_path, monkeypatch):
    job, save, stops = (JOB[0], *qaoa.fixed_angles(2)), snapshots._Keeper.save, []
    if runs == 2:
        monkeypatch.setattr(AdjointJob, "completed", lambda job, plan, *_: plan)
    options = OPTIONS | {"memory": (1 << 30) + runs}  # so that no cached plan serves another test
    (contraction,), unbroken = qaoa.gradient_plan(*job, **options).contractions, qaoa.gradient(*job, **options)

    def save_and_stop(keeper, engine, step, tensors):
        if (here := (keeper._prefix, engine.laps, step)) not in stops:
            stops.append(here)
            save(keeper, engine, step, tensors)
            raise KeyboardInterrupt

    monkeypatch.setattr(snapshots._Keeper, "save", save_and_stop)
    resumed = None
    while resumed is None:
        with contextlib.suppress(KeyboardInterrupt):
            resumed = qaoa.gradient(*job, **options, checkpoint=tmp_path)
    assert len(stops) > len(contraction.schedule.steps) and max(laps for _, laps, _ in stops) == 2 - runs
    assert [resumed.value, *resumed.d_gamma, *resumed.d_beta] == [unbroken.value, *unbroken.d_gamma, *unbroken.d_beta]
    assert resumed.report.error_estimate == unbroken.report.error_estimate and not ledger.held()


@pytest.mark.parametrize("kernels", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)], indirect=True)
def test_so_does_a_run_in_half_precision(kernels, tmp_path, monkeypatch):
    monkeypatch.setattr(choice, "LEAST_HALF_BITS", 14)

    def call(**options):
        job = (qaoa.Problem.labs(17), [0.02, 0.03, 0.04], [-0.2, -0.15, -0.1])
        return qaoa.energy(*job, route="state", backend="cupy_compressed", compress_above=13, tolerance=0.01, **options)

    stopped(call, tmp_path, 0.55)
    resumed, unbroken = call(checkpoint=tmp_path), call()
    assert resumed.report.resumed_steps and resumed.report.precision == "complex32"
    assert (resumed.value, resumed.report.error_estimate) == (unbroken.value, unbroken.report.error_estimate)


def test_sigterm_is_not_lost_in_a_pass_that_outgrows_the_budget(tmp_path):
    def progress(fraction):
        if 0.5 < fraction < 1:
            os.kill(os.getpid(), signal.SIGTERM)
            raise ledger.OverBudget("The data did not fit.")

    with pytest.raises(SystemExit, match="143"):
        energy(checkpoint=tmp_path, progress=progress)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL and not ledger.held()


def test_a_short_job_is_not_slowed_by_saving(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "_WORK_PER_COST", 1e6)
    seen = []
    energy(checkpoint=tmp_path, progress=lambda _: seen.extend(tmp_path.glob("state-*")))
    assert not seen


def test_a_full_disk_leaves_the_last_snapshot(tmp_path, monkeypatch):
    path = stopped(energy, tmp_path, 0.4)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="the disk is full"):
        patch.setattr(os, "fsync", full)
        energy(checkpoint=tmp_path)
    assert [*tmp_path.glob("state-*")] == [path] and energy(checkpoint=tmp_path).value == energy().value


def test_a_damaged_snapshot_is_named_and_kept(tmp_path):
    path = stopped(coded, tmp_path)
    first, content = path.read_bytes().split(b"\n", 1)
    changed = content[:-2000] + bytes(1000) + content[-1000:]
    resealed = first[:-64] + hashlib.sha256(changed).hexdigest().encode()
    for line, fault in ((first, "does not match its checksum"), (resealed, "is not laid out as its format says")):
        path.write_bytes(line + b"\n" + changed)
        with pytest.raises(CheckpointError, match=f"{path.name} {fault}"):
            coded(checkpoint=tmp_path)
    assert path.exists() and not ledger.held()
