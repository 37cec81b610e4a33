"""The only reader of a user's English."""
