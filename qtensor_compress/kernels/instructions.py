"""The kinds and the layout of the CPU pass's instructions."""

ONES, LOAD, MERGE, MULTIPLY, GATE, TRADE, STORE = range(7)
LANES_AT, ROWS_AT, OUTER_AT, WORDS = 4, 8, 20, 52
