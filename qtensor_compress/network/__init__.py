"""Labels, tensors and trees: the one vocabulary of everything above."""
