"""One pass on the CPU: the counterpart of ``cuda/pass.cu``. ``compiler/cpu_program.py`` describes its instructions.

Numba drops a branch on an argument that is ``None``, so a pass compiles only the operations that it may need.
"""

import functools
from typing import Any

from ..codec import blocks
from ..codec import simd as v
from ..codec.blocks import BLOCK_BYTES
from ..codec.views import Sink, View
from .cpu_chunk import add_sum, chunk_index, diagonal, gate, load, store, trade
from .cpu_diagonal import many_phases
from .cpu_measuring import add_costs
from .cpu_parities import add_parities
from .cpu_shears import shears
from .cpu_wide import wide_gate
from .instructions import DIAGONAL, GATE, MERGE, MULTIPLY, ONES, SHEARS, STORE, TRADE, WIDE_GATE, WORDS


def scratch_bytes(chunk_bits: int) -> int:
    """One worker's chunk, and its spare room: a tile and its payload, or the place of each row."""
    return (8 << chunk_bits) + max(2 * blocks.STAGE_BYTES, BLOCK_BYTES + (1 << chunk_bits))


def run_pass(
    worker: int,
    start: int,
    stop: int,
    program: int,
    tables: int,
    views: tuple[View, ...],
    chunks: tuple[int, int, int],
    rows: int,
    scratch: tuple[int, int],
    totals: int,
    sink: Sink | None,
    measured: tuple[int, int] | None,
    wide: bool | None,
    diagonals: bool | None,
    parities: tuple[int, int, int] | None,
) -> None:
    """Runs chunks ``first + (i * stride & mask)``, where ``chunks`` is those three.

    ``measured`` is the address of a row for each worker, and the number of sums in one. A pass ends in
    either a ``sink`` or ``parities``, which are as in ``launcher.Sums``.
    """
    chunk = scratch[0] + worker * scratch[1]
    spare = chunk + BLOCK_BYTES * rows
    for i in range(start, stop):
        number, op = chunks[0] + (i * chunks[1] & chunks[2]), program
        while True:
            kind, operand, bit, flag = v.peek64(op), v.peek64(op + 8), v.peek64(op + 16), v.peek64(op + 24)
            index, table = chunk_index(op, number), tables + 8 * operand
            if kind == ONES:
                for row in range(rows):
                    v.store(chunk + BLOCK_BYTES * row, v.floats(1))
                    v.store(chunk + BLOCK_BYTES * row + 64, v.floats(0))
            elif kind <= MERGE:
                load(op, chunk, rows, views[operand], index ^ views[operand].origin, kind == MERGE, flag, spare)
            elif kind == MULTIPLY:
                diagonal(op, chunk, rows, table, index, flag)
            elif kind == GATE:
                # Two calls, so that each is compiled without the branch.
                if flag:
                    gate(op, chunk, rows, table, index, bit, 1)
                else:
                    gate(op, chunk, rows, table, index, bit, 0)
            elif kind == SHEARS:
                if measured is None:
                    shears(op, chunk, rows, table, index, flag, None)
                else:
                    shears(op, chunk, rows, table, index, flag, measured[0] + 8 * worker * measured[1])
            elif kind == TRADE:
                trade(chunk, rows, operand, bit)
            elif kind == STORE:
                if sink is not None:
                    norm, error = store(op, chunk, rows, sink, index ^ sink.target.origin, flag, spare)
                    add_sum(totals, 2 * worker, norm)
                    add_sum(totals, 2 * worker + 1, error)
                if parities is not None:
                    masks, count, sums = parities
                    norm = add_parities(chunk, rows, number, masks, count, sums + 8 * worker * count)
                    add_sum(totals, 2 * worker, norm)
                break
            elif kind == WIDE_GATE:
                if wide is not None:
                    wide_gate(op, chunk, rows, table, index, bit, flag, spare)
            elif kind == DIAGONAL:
                if diagonals is not None:
                    many_phases(chunk, rows, number, table, bit, spare)
            elif measured is not None:
                add_costs(chunk, rows, number, table, bit, measured[0] + 8 * worker * measured[1], spare)
            op += 8 * WORDS


@functools.cache
def variant(*absent: bool) -> Any:
    """A kernel for each choice of the arguments that are ``None``, so that its compilation is counted as such."""
    return v.kernel(run_pass)
