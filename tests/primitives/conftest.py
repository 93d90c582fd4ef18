import pytest

from qtensor_compress.circuits import sweep


@pytest.fixture(params=["small", "planned"])
def atol(request, monkeypatch):
    """Runs small circuits both ways, and gives the error that each allows."""
    if request.param == "planned":
        monkeypatch.setattr(sweep.SmallState, "if_quicker", lambda *_: None)
    return {"small": 1e-12, "planned": 2e-5}[request.param]
