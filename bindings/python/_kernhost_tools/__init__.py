"""The commands that are written in Python: bundle, info, extract, bench, doctor and devices."""
