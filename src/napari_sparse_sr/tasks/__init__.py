"""One package for each task, what they share, and `chain.py`, which joins them into one job."""
