"""Image files with their calibration, and model files."""
