"""Compressed waves that are queued behind each other, against waves that the host waits for."""

import dataclasses

import numpy as np
import pytest

from qtensor_compress import devices
from qtensor_compress.runtime import calibration, results, writer
from qtensor_compress.runtime.engine import Engine
from qtensor_compress.runtime.host.inputs import Inputs
from qtensor_compress.runtime.host.small import HostRun
from tests.support.states import brickwork, contraction_of, state_network


@pytest.mark.parametrize("card", ["emulated", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_queued_waves_change_no_value_and_take_no_more_room(card, request, monkeypatch):
    if card == "emulated":
        request.getfixturevalue("emulated")
    device, start = devices.open_device("gpu"), writer.Writer._start
    network, arrays = state_network(18, brickwork(np.random.default_rng(0), 18, 8, 2))
    contraction = dataclasses.replace(contraction_of(network, calibration._typical(device), 17), error=0.4)

    def run(margin):
        loans = []
        monkeypatch.setattr(writer, "_MARGIN", margin)
        monkeypatch.setattr(
            writer.Writer, "_start", lambda *given: loans.append(given[3] < given[0].result.view.pitch) or start(*given)
        )
        host = HostRun(contraction, Inputs(arrays), np.arange(len(arrays)), {})
        with Engine(device, contraction, 2**62, 0) as engine:
            tensor = engine.contract(host, 0, lambda _: None)
            assert tensor.packed
            return results.dense(engine, tensor), tensor.squared_norm, max(engine.tally.trace), loans

    queued, too_small, waiting = run(writer._MARGIN), run(0.5), run(100)
    assert sum(queued[3]) > 4
    assert not any(waiting[3])
    assert len(too_small[3]) > len(waiting[3]) == len(queued[3])
    for values, norm, live_bytes, _ in (queued, too_small):
        np.testing.assert_array_equal(values, waiting[0])
        assert norm == waiting[1]
        assert live_bytes <= waiting[2]
