"""Poses and depth from a plain video."""
