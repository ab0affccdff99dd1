"""A model: its settings, how it learns and predicts, and what it shows of itself."""
