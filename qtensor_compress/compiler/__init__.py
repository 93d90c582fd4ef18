"""From a tree to passes, layouts and kernel programs."""
