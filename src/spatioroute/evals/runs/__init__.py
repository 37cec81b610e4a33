"""Planning a run, running it here or on Ray, and its folder."""
