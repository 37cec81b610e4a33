"""Works out where the viewer may stand."""
