"""Stored models: the contents that files and pickles share, JSON, and migrations."""
