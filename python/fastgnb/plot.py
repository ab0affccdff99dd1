"""Pictures of a model and of an explanation. They need matplotlib: the ``plot`` extra."""

from fastgnb._inspect.plot_calibration import calibration
from fastgnb._inspect.plot_densities import densities
from fastgnb._inspect.plot_effects import effects
from fastgnb._inspect.plot_explanation import explanation

__all__ = ["calibration", "densities", "effects", "explanation"]
