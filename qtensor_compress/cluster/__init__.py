"""Cuts a job into parts, and runs them here, on executors or on ranks, with checkpoints."""
