// The pass that also undoes rotations, and measures their generators as it goes.
#include "measuring.cuh"

PASS_KERNEL(measuring_pass_to_dense, DENSE, Undoing)
PASS_KERNEL(measuring_pass_to_packed, PACKED, Undoing)
