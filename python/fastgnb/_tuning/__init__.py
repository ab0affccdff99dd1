"""Choosing feature weights, bins, the smoothing and a calibration by cross-validation."""
