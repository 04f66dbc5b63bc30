"""The parts of `./dev package`."""
