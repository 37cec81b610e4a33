"""A scene with its frames and its map, and the one store of them."""
