"""Question types, wording and answer extraction. Pure text."""

# Runs record this. Raise it when a prompt is put together differently, or a reply gives another answer, whether
# here or in `evals.scoring.prose`.
METHOD_VERSION = 1
