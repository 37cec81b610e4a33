"""Text to words, words to tokens, and tokens to noun phrases."""
