"""Notices what a static stage's recording depends on, beyond its frames."""
