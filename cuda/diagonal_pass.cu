// The pass that also applies diagonals of many terms.
#define MEASURES 0
#define WIDE 0
#define DIAGONALS
#include "pass.cuh"

PASS_KERNEL(diagonal_pass_to_dense, DENSE)
PASS_KERNEL(diagonal_pass_to_packed, PACKED)
PASS_KERNEL(diagonal_pass_to_sums, SUMS)
