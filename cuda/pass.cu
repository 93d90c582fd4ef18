// The pass that absorbs any small tensors.
#include "pass.cuh"

PASS_KERNEL(pass_to_dense, DENSE, Nothing)
PASS_KERNEL(pass_to_packed, PACKED, Nothing)
