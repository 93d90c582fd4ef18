"""Qiskit's V2 primitives, on our engine."""
