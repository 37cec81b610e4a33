"""Queries, placing the asker, and solving. It parses no strings and calls no model."""
