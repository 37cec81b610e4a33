"""The local engine, its chat model, hosted models and vision models."""
