"""Comparing runs, as tables and as a page."""
