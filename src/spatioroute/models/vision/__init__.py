"""The detector, the embedder and the depth model."""
