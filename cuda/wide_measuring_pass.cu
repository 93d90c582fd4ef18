// The pass that both measures and applies gates on two and three wires.
#include "measuring.cuh"
#include "wide.cuh"

PASS_KERNEL(wide_measuring_pass_to_dense, DENSE, Wide<Undoing>)
PASS_KERNEL(wide_measuring_pass_to_packed, PACKED, Wide<Undoing>)
PASS_KERNEL(wide_measuring_pass_to_sums, SUMS, Wide<Undoing>)
