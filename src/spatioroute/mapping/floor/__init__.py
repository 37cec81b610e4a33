"""The floor plan: walls, obstacles, free floor and what was not seen."""
