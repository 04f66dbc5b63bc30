"""The parts of speed.py. Each has `measure`, which yields rows of the table."""
