"""What the planner knows of a device: the shape of its kernels, and its rates."""

import dataclasses

#: The largest tensor that a pass takes from the host.
TABLE_BITS = 12
HOST_BITS = 15  # the most labels that meet in a step of the host
PRODUCT_BITS = 4  # a pair with this many row, column and summed bits is a matrix product
#: The price of a diagonal, and of a gate on one, two and three wires, in ``gate_seconds``, from brickworks on an H200.
GATE_PRICES = (1.0, 1.0, 2.0, 4.6)
#: The same of a gate that runs as shears, and what a GPU's pass of those adds for each compressed operand or result,
#: whose blocks take a round of their own. From QAOA on an H100.
SHEAR_PRICE, BLOCK_PRICE = 0.4, 1.2
#: The same of a diagonal of many terms, and what each term adds for each chunk.
DIAGONAL_PRICE, TERM_PRICE = 4.0, 8.0
#: In half precision: the share that is left of the price of gates, that of a wide gate, and what each pass adds.
#: From QAOA and brickworks on an H100.
HALF_SHARE, LANE_GATE_PRICE, TWIN_PRICE = 0.55, 1.0, 1.0
#: The time to read or write an entropy-coded tensor, over that of one in planes.
CODED_SHARE = 1.4


@dataclasses.dataclass(frozen=True)
class Machine:
    """Rates are seconds for one element, unless they say otherwise."""

    kind: str
    name: str
    memory_bytes: int
    workers: int
    gate_seconds: float  # one small tensor absorbed, with its share of data movement inside the chunk
    dense_seconds: float  # read or written
    decode_seconds: float
    encode_seconds: float
    product_seconds: float  # one complex multiply-add of a matrix product
    wave_seconds: float  # the fixed cost of a launch
    link_seconds: float  # one byte to or from host memory
    #: A pass holds 2^chunk_bits elements at a time in shared memory, or in a core's cache.
    chunk_bits: int = 13
    #: The most wires of a gate that is applied in place. With 1, as in plans of format 1, no gates are folded either.
    gate_wires: int = 3
    #: Whether its passes can run in half precision, with wide gates on tensor cores.
    half: bool = False
    #: The schedule sets these two for a stem, and they are not saved. Short runs are for one that they spare passes.
    short_runs: bool = False
    #: The most other wires that the matrix of a gate on several may depend on.
    gate_controls: int = TABLE_BITS

    @property
    def run_bits(self) -> int:
        """A pass reads at least 2^run_bits neighbouring elements."""
        return (5 if self.kind == "gpu" or self.chunk_bits < 13 else 6) - self.short_runs

    @property
    def batch_bytes(self) -> int:
        """A batch of tables ends with the pass that takes it to this size. On a GPU a short run has only one."""
        return 1 << 18 if self.kind == "gpu" else 1 << 15

    @property
    def fixed_bytes(self) -> int:
        """Each worker's partial sums and, on the CPU, its chunk."""
        return self.workers * 32 + 1024 + (0 if self.kind == "gpu" else self.workers * ((9 << self.chunk_bits) + 8192))


def _card(name: str, gib: float, multiprocessors: int, arithmetic: float, bandwidth: float) -> Machine:
    """Scaled from measurements on an H200 by the data sheets, as multiples of an H100's."""
    gate, decode, encode, product = (seconds / arithmetic for seconds in (0.55e-12, 1.3e-12, 1.7e-12, 1.8e-13))
    dense = 2.9e-12 / bandwidth
    rates = (gate, dense, decode, encode, product, 1.5e-4, 2e-11)
    return Machine("gpu", name, int(gib * 2**30), 12 * multiprocessors, *rates, half=name != "v100")


CARDS = {
    card.name: card
    for card in (
        _card("h100", 78, 132, 1.0, 1.0),
        _card("h200", 139, 132, 1.0, 1.43),
        _card("a100", 78, 108, 0.35, 0.6),
        _card("a100-40", 39, 108, 0.35, 0.46),
        _card("v100", 31, 80, 0.25, 0.27),
        _card("rtx4090", 23, 128, 1.2, 0.3),
    )
}


def typical_cpu(name: str, threads: int, memory_bytes: int) -> Machine:
    gate, dense, decode, encode, product = (s / threads**0.8 for s in (5e-10, 1.8e-9, 2.5e-9, 4e-9, 2.5e-10))
    return Machine("cpu", name, memory_bytes, threads, gate, dense, decode, encode, product, 1.2e-4, 2e-10, 15)


def named_card(name: str) -> Machine:
    if str(name).lower() not in CARDS:
        raise ValueError(f"machine must be one of {', '.join(CARDS)}, not {name!r}.")
    return CARDS[name.lower()]
