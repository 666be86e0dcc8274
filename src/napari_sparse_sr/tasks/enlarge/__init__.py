"""Enlarging planes: the model for a scale, and the job that runs any model on planes."""
