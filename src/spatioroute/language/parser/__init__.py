"""The learned parser: a fine-tuned MiniLM encoder under a small decoder. training/parser/train.py fits it."""
