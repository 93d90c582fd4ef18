"""Finds trees, and labels to slice."""
