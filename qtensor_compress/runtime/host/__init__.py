"""The host's share of a run: the inputs, the small steps, and the tables that passes read."""
