"""The published rules by which an answer matches its references."""
