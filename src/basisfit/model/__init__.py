"""The immutable fitted function: its calculus, its uncertainty and its file."""
