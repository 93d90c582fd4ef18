"""Expectations from light cones: each term needs only the gates that do not cancel between ket and bra."""
