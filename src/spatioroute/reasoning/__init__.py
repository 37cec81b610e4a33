"""Answers a query from a map, in three steps: ground its objects, measure a typed result, and word that result."""

# Recorded in run.json. Raise it when a change to the code changes what a query answers.
METHOD_VERSION = 2
