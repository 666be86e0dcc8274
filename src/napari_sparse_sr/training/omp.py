"""Zhang and Xie's training, for `omp` and `anr`."""

from ..core.work import Work
from ..methods import gradients
from ..methods.base import Arrays
from ..methods.omp import low_atoms
from ..methods.parameters import OmpParameters
from ..sparse.codes import Dictionary
from ..sparse.ksvd import code_matrix, overcomplete_dct, sparse_ksvd
from ..sparse.omp import batch_omp
from .examples import Examples
from .patches import high_atoms, principal_filters, sample_pairs


def train(
    examples: Examples, parameters: OmpParameters, work: Work, start: Arrays | None
) -> Arrays:
    """Eq. 6, then Eq. 8. Adapting keeps the low-resolution dictionary."""
    span = parameters.patch_size
    operator = gradients.gradient_operator(span, examples.scale)
    pairs = sample_pairs(examples, parameters.patches, span, work, operator)
    arrays = dict(start or {})
    if start is None:
        filters = principal_filters(pairs.windows, operator)
        learned = sparse_ksvd(
            pairs.features(filters),
            overcomplete_dct(parameters.atoms, filters.shape[2]),
            parameters.sparsity,
            parameters.atom_sparsity,
            parameters.iterations,
            work,
        )
        arrays = {
            "filters": filters,
            "atom_indices": learned.indices,
            "atom_values": learned.values,
        }
    dictionary = Dictionary(low_atoms(arrays))
    codes = batch_omp(pairs.features(arrays["filters"]), dictionary, parameters.sparsity, work)
    high = high_atoms(
        code_matrix(*codes, parameters.atoms), pairs.details, arrays.get("high_atoms")
    )
    return {**arrays, "high_atoms": high}
