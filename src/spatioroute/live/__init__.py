"""A scene that grows while a robot moves: its frames, its map, its history and its saved file."""
