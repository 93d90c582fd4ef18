"""The pass on the CPU, and the launcher of either device's."""
