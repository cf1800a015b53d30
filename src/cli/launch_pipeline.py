"""Registers the Python files of a pipeline with the engine that started this process."""
