"""Datasets, the runner, scoring and reports."""
