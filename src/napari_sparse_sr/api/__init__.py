"""The public functions: the one place where input is validated."""
