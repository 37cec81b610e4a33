"""Finds a scene by its name, with its frames and its map."""
