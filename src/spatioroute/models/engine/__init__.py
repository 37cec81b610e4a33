"""The local engine: one prefix for a scene, and its questions decoded together."""
