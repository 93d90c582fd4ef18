"""The functions of circuits that users call. They take anyone's objects, and paths."""
