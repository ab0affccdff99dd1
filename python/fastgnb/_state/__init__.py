"""An estimator's current model: its updates, its attributes, and edits to them."""
