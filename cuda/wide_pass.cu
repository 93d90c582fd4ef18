// The pass that also applies gates on two and three wires.
#include "wide.cuh"

PASS_KERNEL(wide_pass_to_dense, DENSE, Wide<Nothing>)
PASS_KERNEL(wide_pass_to_packed, PACKED, Wide<Nothing>)
PASS_KERNEL(wide_pass_to_sums, SUMS, Wide<Nothing>)
