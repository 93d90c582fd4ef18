"""Why a job is refused, and what would work."""

from ..units import format_bytes, format_seconds


class Refusal(MemoryError):
    """A job that cannot fit, or that would take absurdly long."""

    #: No budget would help.
    hopeless = False


def too_wide(width: int, dense_bytes: int, seconds: float) -> Refusal:
    refusal = Refusal(
        f"The best order found has a tensor of 2^{width} elements ({format_bytes(dense_bytes)}) and would take about "
        f"{format_seconds(seconds)}. No memory or tolerance helps: use a smaller depth or problem."
    )
    refusal.hopeless = True
    return refusal


def unaddressable(bits: int, most_bits: int) -> Refusal:
    refusal = Refusal(
        f"The state has 2^{bits} amplitudes, less its symmetries, and the kernels address 2^{most_bits} on all ranks "
        "together. No memory or tolerance helps: use a smaller problem."
    )
    refusal.hopeless = True
    return refusal


def too_slow(budget_bytes: int, seconds: float, unsliced_bytes: int) -> Refusal:
    return Refusal(
        f"Within a budget of {format_bytes(budget_bytes)}, the best plan found would take {format_seconds(seconds)}. "
        f"With {format_bytes(unsliced_bytes)} ({unsliced_bytes} bytes) of memory it needs no slicing."
    )


def never_whole(budget_bytes: int, seconds: float, width: int, whole_seconds: float) -> Refusal:
    return Refusal(
        f"Within a budget of {format_bytes(budget_bytes)}, the best plan found would take {format_seconds(seconds)}. "
        f"It slices a tensor of 2^{width} elements, and no memory brings it under {format_seconds(whole_seconds)}. "
        "Raise memory, or use a smaller depth or problem."
    )


def too_large(budget_bytes: int, need_bytes: int, spills: bool) -> Refusal:
    return Refusal(
        f"This needs {format_bytes(need_bytes)} ({need_bytes} bytes), but the budget is {format_bytes(budget_bytes)}. "
        "Raise memory." + (" Spilling does not bring it down that far." if spills else "")
    )


def too_many(budget_bytes: int, planned: int, networks: int, seconds: float, sliced: bool) -> Refusal:
    return Refusal(
        f"Within a budget of {format_bytes(budget_bytes)}, {planned} of its {networks} networks alone would take "
        f"{format_seconds(seconds)}. {'Raise memory, or use' if sliced else 'Use'} a smaller depth or problem."
    )
