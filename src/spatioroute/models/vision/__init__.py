"""The detector, the matcher, the embedder and the depth model."""
