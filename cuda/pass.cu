// The pass that absorbs any small tensors.
#define MEASURES 0
#define WIDE 0
#include "pass.cuh"

PASS_KERNEL(pass_to_dense, DENSE)
PASS_KERNEL(pass_to_packed, PACKED)
PASS_KERNEL(pass_to_sums, SUMS)
