"""The kernel that runs the trees in model files of version 1."""
