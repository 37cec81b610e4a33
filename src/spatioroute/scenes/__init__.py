"""Scenes: their frames and cameras, the readers of their files, and the check of a scan."""
