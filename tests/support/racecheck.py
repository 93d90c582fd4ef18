"""A pytest plugin that lets every GPU test finish under racecheck, which slows our kernels tens of thousands of times.

A race in shared memory follows from a kernel and its program, so a launch that repeats those need not be checked. It
goes to a twin of the kernel, which is the same source under a name that the sanitizer is told to leave alone.
docs/architecture.md has the command.
"""

import collections

import pytest

from qtensor_compress.codec.format import BLOCK, TILE
from qtensor_compress.devices import gpu, nvrtc
from qtensor_compress.devices.base import Kernel
from qtensor_compress.kernels.launcher import Launcher
from tests.support.emulator import kernel_names

TWIN = "unchecked_"
#: Each test may have this many elements checked, repeats or not. A launch counts as the least or more.
_ALLOWANCE, _LEAST = 1 << 22, 1 << 17
_TOO_LARGE = 1 << 27  # for one launch, which would take half a minute

_assemble, _launch, _run = nvrtc.assemble, gpu.GpuDevice.launch, Launcher.run
_seen, _tests = set(), collections.defaultdict(collections.Counter)


def assemble(name, seen=None):
    source = _assemble(name.removeprefix(TWIN), seen)
    if not name.startswith(TWIN):
        return source
    return "".join(f"#define {kernel} {TWIN}{kernel}\n" for kernel in kernel_names(source)) + source


def _elements(kernel, threads, arguments):
    if "pass" in kernel.source:
        return arguments[5] * threads * BLOCK << dict(kernel.macros)["HALF"]
    return {"encode": arguments[2] * TILE, "decode": arguments[2]}.get(kernel.name, arguments[1])


@pytest.fixture(autouse=True)
def check_what_is_new(request):
    tally, spent = _tests[request.node.nodeid], 0

    def run(launcher, routine, *arguments, **keywords):
        launcher.device.program = routine.words.tobytes()
        _run(launcher, routine, *arguments, **keywords)

    def launch(device, kernel, blocks, threads, shared_bytes, *arguments):
        nonlocal spent
        twin = Kernel(TWIN + kernel.source, TWIN + kernel.name, kernel.macros)
        if shared_bytes:
            gpu._function(twin, device.number)  # now, and not while a test counts the card's memory
            elements = max(_LEAST, _elements(kernel, threads, arguments))
            kind = (kernel, elements, hash(device.program) if "pass" in kernel.source else 0)
            spent += elements
            repeat = kind in _seen and spent > _ALLOWANCE
            verdict = "too large" if elements >= _TOO_LARGE else "repeats" if repeat else "checked"
            _seen.add(kind)
            tally[verdict] += 1
            kernel = kernel if verdict == "checked" else twin
        _launch(device, kernel, blocks, threads, shared_bytes, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(nvrtc, "assemble", assemble)
        patch.setattr(Launcher, "run", run)
        patch.setattr(gpu.GpuDevice, "launch", launch)
        yield


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("launches that use shared memory")
    for test, tally in _tests.items():
        if tally.keys() - {"checked"}:
            terminalreporter.line(f"{test}: {dict(tally)}")
    terminalreporter.line(f"All {len(_tests)} tests: {dict(sum(_tests.values(), collections.Counter()))}")
