"""Which frames a model sees."""
