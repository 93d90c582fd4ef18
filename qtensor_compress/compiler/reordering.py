"""Passes that only move a finished tensor into a given order, compressed, and in place like any other.

A pass brings in a few of the labels that should number the segments, and puts all the others in their order. The
segments themselves may end up in any order, since a table finds them.
"""

from collections.abc import Iterator

from ..codec.format import BLOCK_BITS, TILE_BITS
from ..network.network import Labels
from .machine import Machine
from .steps import Load, Pass, Stored

#: A pass holds at most 2^-3 of the tensor twice, or else two segments.
_OVERLAP_BITS = 3


def _next_pass(source: Stored, target: Labels, machine: Machine) -> Pass:
    block, old = source.labels[:BLOCK_BITS], source.labels[source.segment_bits :]
    wanted = target[source.segment_bits :]
    most_changes = max(1, min(len(old) - _OVERLAP_BITS, (len(old) + 1) // 2))
    coming = [x for x in wanted if x not in old and x not in block][:most_changes]
    leaving = [x for x in old if x not in wanted][: len(coming)]
    # Waves that share input segments come next to each other.
    top = [*coming, *(x for x in old if x not in leaving)]
    inner = [x for x in target if x not in top]
    # A chunk holds whole blocks of the source and whole tiles of the result. The smallest may lack one wire for that.
    if len({*block, *inner[:TILE_BITS]}) > machine.chunk_bits:
        inner.remove(block[0])
        inner.insert(TILE_BITS - 1, block[0])
    wires = [x for x in dict.fromkeys([*block, *inner[:TILE_BITS], *source.labels]) if x not in top]
    local = [*wires[: machine.chunk_bits], *range(-1, len(wires) - TILE_BITS - 1, -1)]
    result = Stored(source.number + 1, (*inner, *top), source.segment_bits, packed=True)
    load = Load(source, source.columns())
    return Pass(tuple(local), (*wires[machine.chunk_bits :], *top), (load,), result, result.columns())


def reordering(source: Stored, target: Labels, machine: Machine) -> Iterator[Pass]:
    """``target`` has the fastest label first. There is always one pass, in which the values get their true size."""
    assert not source.pins, "the mirrored half of a tensor is not stored"
    while True:
        yield (step := _next_pass(source, target, machine))
        source = step.result
        if source.labels[: source.segment_bits] == target[: source.segment_bits]:
            return
