"""What is read from an image before the work: one sample, and all that it shows."""
