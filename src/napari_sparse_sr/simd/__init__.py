"""The vector primitives that the kernels share, and the decorators that compile them."""
