"""The distribution of a diagonal observable, a *cost*, in the state of a circuit."""
