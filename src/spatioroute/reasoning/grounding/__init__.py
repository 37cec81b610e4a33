"""Finds the objects that the parts of a query mean. Scores are soft, and given for each sampled pose."""
