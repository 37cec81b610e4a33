"""Object maps, their drawing, keyframes and reconstruction."""
