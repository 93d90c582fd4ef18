// The pass that also undoes rotations, and measures their generators as it goes.
#define MEASURES 1
#define WIDE 0
#include "pass.cuh"

PASS_KERNEL(measuring_pass_to_dense, DENSE)
PASS_KERNEL(measuring_pass_to_packed, PACKED)
PASS_KERNEL(measuring_pass_to_sums, SUMS)
