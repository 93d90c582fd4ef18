"""Arranges the wires of a pass whose wide gates run on the tensor cores: see ``cuda/lane_gates.cuh``.

Such a gate has its wires among the two lowest lane bits and one register bit. Any other needs its own in registers.
"""

import itertools
from collections.abc import Sequence

from ..codec.format import BLOCK_BITS, TILE_BITS
from .exchanges import Arrangement
from .rounds import Stage
from .steps import Apply

_GATE_LANES = slice(BLOCK_BITS, BLOCK_BITS + 2)
#: Columns that mark the entries which would change a wire that the gate leaves alone.
_IDLE = (1 << 29, 1 << 30, 1 << 31)


def _summed(operation: Apply) -> list[int]:
    gates = operation.shears if isinstance(operation, Stage) else (operation,)
    return [target.wire for gate in gates for target in gate.targets]


def _needs(operation: Apply, lanes: Sequence[int], local: Sequence[int]) -> tuple[list[int], list[int]] | None:
    """With these two ``lanes``, the wires that it must have in registers and in warp bits. None if none will do."""
    summed = _summed(operation)
    if not operation.more:
        return None if set(summed) & set(lanes) else (summed, [])
    controls = [wire for wire in operation.wires.values() if wire in local and wire not in lanes]
    registers = [wire for wire in summed if wire not in lanes]
    return (registers, controls) if len(registers) <= 1 else None


def serves(arrangement: Arrangement, operation: Apply) -> bool:
    needs = _needs(operation, arrangement[_GATE_LANES], arrangement)
    return bool(needs and {*needs[0]} <= {*arrangement[:BLOCK_BITS]} and {*needs[1]} <= {*arrangement[TILE_BITS:]})


def _longest(operations: Sequence[Apply], lanes: Sequence[int], local: Arrangement) -> tuple[int, list[int], list[int]]:
    """How many of the operations one arrangement with these lanes serves, with its registers and warp bits."""
    count, registers, warps = 0, list[int](), list[int]()
    for operation in operations:
        if not (needs := _needs(operation, lanes, local)):
            break
        more, high = ([*dict.fromkeys(own)] for own in (registers + needs[0], warps + needs[1]))
        if len(more) > BLOCK_BITS or len(high) > len(local) - TILE_BITS or set(more) & set(high):
            break
        count, registers, warps = count + 1, more, high
    return count, registers, warps


def arrangement_for(operations: Sequence[Apply], current: Arrangement) -> Arrangement:
    """For the first operation and as many more as can be. Warp bits stay where they can, which spares a barrier."""
    uses = [*dict.fromkeys([*(wire for operation in operations for wire in _summed(operation)), *current])]
    choices = {lanes: _longest(operations, lanes, current) for lanes in itertools.combinations(uses[:7], 2)}
    lanes = max(choices, key=lambda lanes: choices[lanes][0])
    _, registers, controls = choices[lanes]
    warps = current[TILE_BITS:]
    if not (set(controls) <= set(warps) and set(warps).isdisjoint([*lanes, *registers])):
        idle = (wire for wire in reversed(uses) if wire not in (*lanes, *registers))
        warps = tuple(dict.fromkeys([*controls, *idle]))[: len(warps)]
    rest = [wire for wire in dict.fromkeys(registers + uses) if wire not in (*lanes, *warps)]
    return (*rest[:BLOCK_BITS], *lanes, *rest[BLOCK_BITS:], *warps)


def addressing(arrangement: Arrangement, old: dict[int, int], new: dict[int, int]) -> tuple[int, list[int]]:
    """The gate's register bit, and the columns of the register and lane bits.

    ``old`` and ``new`` have the columns of the matrix's two indices on each wire. A control counts as an old one.
    """
    bit = next((n for n, wire in enumerate(arrangement[:BLOCK_BITS]) if wire in new), 0)
    wires = (*arrangement[_GATE_LANES], arrangement[bit])
    olds = [old.get(wire, 0) | idle * (wire not in new) for wire, idle in zip(wires, _IDLE, strict=True)]
    news = [new.get(wire, idle) for wire, idle in zip(wires, _IDLE, strict=True)]
    return bit, [olds[2], news[2], 0, 0, olds[0], olds[1], 0, news[0], news[1]]
