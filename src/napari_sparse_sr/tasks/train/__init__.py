"""Training a model on the user's images, and scoring one on them."""
