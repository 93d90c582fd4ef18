// The pass that also applies gates on two and three wires.
#define MEASURES 0
#define WIDE 1
#include "pass.cuh"

PASS_KERNEL(wide_pass_to_dense, DENSE)
PASS_KERNEL(wide_pass_to_packed, PACKED)
PASS_KERNEL(wide_pass_to_sums, SUMS)
