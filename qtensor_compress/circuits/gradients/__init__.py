"""Derivatives of an expectation by a circuit's parameters: by the whole state, or cone by cone."""
