"""Vectors of 16 lanes, and raw memory access, for Numba kernels.

Numba's loop vectoriser gives up on bit packing, so the CPU kernels name their vectors. LLVM splits them to suit the
processor. ``FLOATS`` and ``INTS`` take the usual operators; shifts are logical, and addresses are plain integers.
"""

import operator
import os
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.compiler_lock import global_compiler_lock as _compiler
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from .caching import cached

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise ImportError("NUMBA_DISABLE_JIT is set, but qtensor_compress's kernels run only compiled. Unset it.")
if hasattr(os, "register_at_fork"):
    # A process forked while another thread compiles would wait for Numba's lock for ever.
    os.register_at_fork(before=_compiler.acquire, after_in_parent=_compiler.release, after_in_child=_compiler.release)

LANES = 16
_I1, _I16, _I32, _I64, _F32 = ir.IntType(1), ir.IntType(16), ir.IntType(32), ir.IntType(64), ir.FloatType()
_VI, _VF = ir.VectorType(_I32, LANES), ir.VectorType(_F32, LANES)
_VH = ir.VectorType(_F32, LANES // 2)

_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inlined: Any = numba.njit(forceinline=True, error_model="numpy", **_UNWRAPPED)


def kernel(function: Callable[..., Any]) -> Any:
    return cached(numba.njit(nogil=True, error_model="numpy")(function))


class Vector(types.Type):
    pass


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, {"floats16": _VF, "floats8": _VH, "ints16": _VI}[kind.name])


FLOATS, INTS = Vector("floats16"), Vector("ints16")
#: Half as many lanes, for work whose values would not otherwise fit in the registers of AVX2.
HALF = Vector("floats8")


def _primitive(result: Any, parameters: tuple[Any, ...], emit: Callable[..., Any]) -> Any:
    """A function for kernels, whose code is ``emit(builder, *arguments)``."""

    def typed() -> Any:
        return result(*parameters), lambda context, builder, signature, arguments: emit(builder, *arguments)

    by_arity = (lambda _, a: typed(), lambda _, a, b: typed(), lambda _, a, b, c: typed())
    return intrinsic(by_arity[len(parameters) - 1])


def _operator(symbol: Any, on_floats: str | None, on_ints: str) -> None:
    type_callable(symbol)(lambda _: lambda a, b: a if isinstance(a, Vector) and a == b else None)

    @lower_builtin(symbol, Vector, Vector)
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, on_ints if signature.args[0] == INTS else str(on_floats))(*arguments)


_operator(operator.add, "fadd", "add")
_operator(operator.sub, "fsub", "sub")
_operator(operator.mul, "fmul", "mul")
_operator(operator.and_, None, "and_")
_operator(operator.or_, None, "or_")
_operator(operator.xor, None, "xor")
_operator(operator.lshift, None, "shl")
_operator(operator.rshift, None, "lshr")


def _llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments)


def _splat(builder: Any, value: Any, lanes: int = LANES) -> Any:
    empty, zeros = (ir.Constant(ir.VectorType(kind, lanes), None) for kind in (value.type, _I32))
    return builder.shuffle_vector(builder.insert_element(empty, value, _I32(0)), empty, zeros)


def _reader(result: Any, kind: Any) -> Any:
    return _primitive(result, (types.int64,), lambda b, at: b.load(b.inttoptr(at, kind.as_pointer()), align=4))


def _writer(value: Any) -> Any:
    def emit(builder: Any, address: Any, stored: Any) -> Any:
        builder.store(stored, builder.inttoptr(address, stored.type.as_pointer()), align=4)

    return _primitive(types.void, (types.int64, value), emit)


def _shuffle(lanes: list[int]) -> Any:
    return _primitive(FLOATS, (FLOATS, FLOATS), lambda b, x, y: b.shuffle_vector(x, y, ir.Constant(_VI, lanes)))


def _plane(builder: Any, real: Any, imag: Any) -> Any:
    halves = [builder.bitcast(builder.icmp_signed("<", x, _VI(None)), ir.IntType(LANES)) for x in (real, imag)]
    low, high = (builder.zext(half, _I64) for half in halves)
    return builder.or_(low, builder.shl(high, _I64(LANES)))


def _halves(builder: Any, real: Any, imag: Any) -> Any:
    low, high = (builder.trunc(x, ir.VectorType(_I16, LANES)) for x in (real, imag))
    return builder.bitcast(builder.shuffle_vector(low, high, ir.VectorType(_I32, 32)(list(range(32)))), _VI)


def _half_plane(builder: Any, halves: Any) -> Any:
    shorts = builder.bitcast(halves, ir.VectorType(_I16, 2 * LANES))
    return builder.bitcast(builder.icmp_signed("<", shorts, shorts.type(None)), _I32)


def _where(builder: Any, bits: Any, chosen: Any, other: Any) -> Any:
    mask = builder.bitcast(builder.trunc(bits, ir.IntType(LANES)), ir.VectorType(_I1, LANES))
    return builder.select(mask, chosen, other)


def _sum(builder: Any, vector: Any) -> Any:
    for half in (8, 4, 2, 1):
        partner = builder.shuffle_vector(vector, vector, ir.Constant(_VI, [i ^ half for i in range(LANES)]))
        vector = builder.fadd(vector, partner)
    return builder.extract_element(vector, _I32(0))


def _flipped(builder: Any, vector: Any, mask: Any) -> Any:
    for bit in (1, 2, 4, 8):
        partner = builder.shuffle_vector(vector, vector, ir.Constant(_VI, [i ^ bit for i in range(LANES)]))
        vector = builder.select(builder.icmp_unsigned("!=", builder.and_(mask, _I64(bit)), _I64(0)), partner, vector)
    return vector


def _prefetch(builder: Any, address: Any) -> None:
    pointer = builder.inttoptr(address, ir.IntType(8).as_pointer())
    _llvm(builder, "prefetch.p0", ir.VoidType(), pointer, _I32(0), _I32(2), _I32(1))


def _copy(builder: Any, target: Any, source: Any, nbytes: Any) -> None:
    target, source = (builder.inttoptr(address, ir.IntType(8).as_pointer()) for address in (target, source))
    cgutils.raw_memcpy(builder, target, source, nbytes, 1)


copy = _primitive(types.void, (types.int64,) * 3, _copy)
load, store = _reader(FLOATS, _VF), _writer(FLOATS)
peek_float, poke_float = _reader(types.float32, _F32), _writer(types.float32)
peek32, poke32 = _reader(types.uint32, _I32), _writer(types.uint32)
peek64, poke64 = _reader(types.int64, _I64), _writer(types.int64)
peek_double, poke_double = _reader(types.float64, ir.DoubleType()), _writer(types.float64)
prefetch = _primitive(types.void, (types.int64,), _prefetch)
fetch_add = _primitive(
    types.int64,
    (types.int64, types.int64),
    lambda b, address, amount: b.atomic_rmw("add", b.inttoptr(address, _I64.as_pointer()), amount, "monotonic"),
)

floats = _primitive(FLOATS, (types.float32,), _splat)
ints = _primitive(INTS, (types.int64,), lambda b, x: _splat(b, b.trunc(x, _I32)))
lane_numbers = _primitive(
    INTS, (types.int64,), lambda b, first: b.add(_splat(b, b.trunc(first, _I32)), _VI(list(range(LANES))))
)
as_ints = _primitive(INTS, (FLOATS,), lambda b, x: b.bitcast(x, _VI))
as_floats = _primitive(FLOATS, (INTS,), lambda b, x: b.bitcast(x, _VF))
as_float = _primitive(types.float32, (types.int64,), lambda b, x: b.bitcast(b.trunc(x, _I32), _F32))
to_floats = _primitive(FLOATS, (INTS,), lambda b, x: b.sitofp(x, _VF))
first = _primitive(types.int64, (INTS,), lambda b, x: b.zext(b.extract_element(x, _I32(0)), _I64))

fma = _primitive(FLOATS, (FLOATS,) * 3, lambda b, *xs: _llvm(b, "fma.v16f32", _VF, *xs))
negated = _primitive(FLOATS, (FLOATS,), lambda b, x: b.fneg(x))
floor = _primitive(FLOATS, (FLOATS,), lambda b, x: _llvm(b, "floor.v16f32", _VF, x))
larger = _primitive(INTS, (INTS, INTS), lambda b, x, y: _llvm(b, "smax.v16i32", _VI, x, y))
largest = _primitive(types.int32, (INTS,), lambda b, x: _llvm(b, "vector.reduce.smax.v16i32", _I32, x))
any_bits = _primitive(types.uint32, (INTS,), lambda b, x: _llvm(b, "vector.reduce.or.v16i32", _I32, x))
total = _primitive(types.float32, (FLOATS,), _sum)
#: All ones in the lanes where the comparison holds.
less = _primitive(INTS, (FLOATS, FLOATS), lambda b, x, y: b.sext(b.fcmp_ordered("<", x, y), _VI))
same = _primitive(INTS, (INTS, INTS), lambda b, x, y: b.sext(b.icmp_signed("==", x, y), _VI))
#: The top bits of two vectors as one 32-bit mask, and a choice between two vectors by the low 16 bits of a mask.
plane = _primitive(types.int64, (INTS, INTS), _plane)
where = _primitive(INTS, (types.int64, INTS, INTS), _where)
#: The low 16 bits of two vectors, side by side in one; and the top bits of those 32 numbers.
halves, half_plane = _primitive(INTS, (INTS, INTS), _halves), _primitive(types.uint32, (INTS,), _half_plane)

load_half, store_half = _reader(HALF, _VH), _writer(HALF)
half_floats = _primitive(HALF, (types.float32,), lambda b, x: _splat(b, x, LANES // 2))
#: a b + c, and c - a b.
half_fma = _primitive(HALF, (HALF,) * 3, lambda b, *xs: _llvm(b, "fma.v8f32", _VH, *xs))
half_fnma = _primitive(HALF, (HALF,) * 3, lambda b, x, *xs: _llvm(b, "fma.v8f32", _VH, b.fneg(x), *xs))

evens, odds = _shuffle(list(range(0, 32, 2))), _shuffle(list(range(1, 32, 2)))
zip_low, zip_high = (_shuffle([start + i // 2 + LANES * (i % 2) for i in range(LANES)]) for start in (0, 8))
#: Lane i takes the value of lane i ^ mask, for a mask below 16.
flipped = _primitive(FLOATS, (FLOATS, types.int64), _flipped)
#: For each lane bit, the two shuffles that trade it for the choice between two vectors.
TRADES = [
    (
        _shuffle([LANES + (i ^ bit) if i & bit else i for i in range(LANES)]),
        _shuffle([LANES + i if i & bit else i ^ bit for i in range(LANES)]),
    )
    for bit in (1, 2, 4, 8)
]

count_ones = _primitive(types.int64, (types.int64,), lambda b, x: b.ctpop(x))
trailing_zeros = _primitive(types.int64, (types.int64,), lambda b, x: b.cttz(x, _I1(0)))
bit_length = _primitive(types.int64, (types.int64,), lambda b, x: b.sub(_I64(64), b.ctlz(x, _I1(0))))
