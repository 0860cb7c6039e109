"""Measures Hutch beside baselines in the same run. `make bench` starts it."""
