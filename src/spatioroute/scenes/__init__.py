"""Scene readers, look-up by id and the disk cache."""
