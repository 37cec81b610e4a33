"""Objects from posed frames, a frame at a time."""
