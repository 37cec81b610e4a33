"""Reads a question, a description or a situation as a query."""
