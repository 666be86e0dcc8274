"""`python -m napari_sparse_sr` is the `sparse-sr` command."""

from .cli import main

if __name__ == "__main__":
    main()
