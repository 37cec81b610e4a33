"""Puts queries and results into English. No other part of the evaluator writes any."""
