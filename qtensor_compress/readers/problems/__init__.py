"""Files of graphs and cost functions."""
