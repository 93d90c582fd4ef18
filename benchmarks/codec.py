"""The codec's rate beside a plain copy and, given a build of it, beside cuSZp's fixed mode."""

import argparse
import ctypes
import functools

import numpy as np

import qtensor_compress as qc
from benchmarks import common

REPEATS = 31


class Dimensions(ctypes.Structure):
    _fields_ = [(axis, ctypes.c_uint) for axis in "xyz"]


def peer(path, values, out, bound):
    """Encoding seconds, decoding seconds and ratio."""
    library, cupy = ctypes.CDLL(path), common.array_module(True)
    stream, size = cupy.empty(values.nbytes, np.uint8), ctypes.c_size_t()
    parts, tail = ctypes.c_size_t(2 * values.size), (ctypes.c_float(bound), 1, Dimensions(), 0, 0, None)
    source, target, packed = (ctypes.c_void_p(array.data.ptr) for array in (values, out, stream))
    encode = common.median_seconds(
        lambda: library.cuSZp_compress(source, packed, parts, ctypes.byref(size), *tail), True
    )
    decode = common.median_seconds(lambda: library.cuSZp_decompress(target, packed, parts, size, *tail), True)
    return encode, decode, values.nbytes / size.value


def measure(name, values, gpu, cuszp):
    xp = common.array_module(gpu)
    out = xp.empty_like(values)
    if gpu:
        copy = common.median_seconds(lambda: out.data.copy_from_device_async(values.data, values.nbytes), gpu, REPEATS)
    else:
        copy = common.median_seconds(lambda: np.copyto(out, values), gpu, REPEATS)
    for share, coded in ((1e-2, True), (1e-2, False), (1e-3, False), (1e-4, False)):
        compress = functools.partial(qc.compress, values, entropy_coded=coded)
        packed = compress(rel_error=share)
        bound = packed.abs_error
        encode = common.median_seconds(functools.partial(compress, bound), gpu, REPEATS)
        decode = common.median_seconds(lambda packed=packed: qc.decompress(packed, out), gpu, REPEATS)
        assert float(abs((out - values).view(np.float32)).max()) <= bound
        row = f"{name:7} {share:.0e} {'coded' * coded:5} copy {values.nbytes / copy / 1e9:6.1f} GB/s"
        row += f"  encode {copy / encode:.2f}x  decode {copy / decode:.2f}x  ratio {packed.ratio:6.2f}"
        if cuszp:
            encode, decode, ratio = peer(cuszp, values, out, bound)
            row += f"  | cuSZp {copy / encode:.2f}x {copy / decode:.2f}x"
            row += f" ratio {ratio:6.2f} (ours {packed.ratio / ratio:.3f})"
        print(row, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--cuszp", metavar="LIBRARY", help="path of libcuSZp.so")
    arguments = parser.parse_args()
    xp, bits = common.array_module(arguments.gpu), 28 if arguments.gpu else 24
    print(common.describe(arguments.gpu), f"; 2^{bits} elements; rates as multiples of the copy's")
    noise = xp.random.default_rng(0).standard_normal(2 << bits, np.float32).view(np.complex64)
    measure("noise", noise, arguments.gpu, arguments.cuszp)
    for name, make in (("state", common.state_tensor), ("energy", common.energy_tensor)):
        measure(name, xp.asarray(make(bits)), arguments.gpu, arguments.cuszp)


if __name__ == "__main__":
    main()
