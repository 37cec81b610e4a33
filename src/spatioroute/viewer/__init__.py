"""The local page on which one stands in a room and asks."""
