// The pass that also applies diagonals of many terms, and gates on two and three wires.
#define MEASURES 0
#define WIDE 1
#define DIAGONALS
#include "pass.cuh"

PASS_KERNEL(wide_diagonal_pass_to_dense, DENSE)
PASS_KERNEL(wide_diagonal_pass_to_packed, PACKED)
PASS_KERNEL(wide_diagonal_pass_to_sums, SUMS)
