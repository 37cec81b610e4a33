"""Matching answers, metrics and statistics."""
