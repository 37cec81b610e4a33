"""Keyframes, the object map, egocentric maths and reconstruction."""
