"""`kernhost bench`: where a pipeline spends its time."""
