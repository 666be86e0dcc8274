"""The integer products, cross-compiled, must use each processor's own instructions."""

import re
from collections import Counter

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest
from numba.core.registry import cpu_target

from napari_sparse_sr.simd import integers, shorts
from napari_sparse_sr.simd.lowering import processor
from napari_sparse_sr.simd.vector import store

APPLE_M1 = "arm64-apple-macosx", "apple-m1", {"arm64", "+neon"}
AVX2 = "x86_64-unknown-linux-gnu", "haswell", {"x86_64", "+avx2"}


def word_products(words, factors, out):
    """16 lanes by 4 factors."""
    sums = integers.add_products(integers.no_sums(), words, 0, factors, 0)
    store(out, 0, integers.as_floats(sums))


def byte_products(table, factors, out):
    """32 lanes by 2 factors."""
    sums = shorts.add_byte_products(shorts.load_shorts(out, 0), table, 0, factors, 0)
    shorts.store_shorts(out, 0, sums)


def instructions(function, kinds, target, monkeypatch):
    triple, name, features = target
    if target is AVX2 and not features <= processor(cpu_target.target_context):
        pytest.skip("numba compiles for this processor first, and it has no AVX2")
    for module in (integers, shorts):
        monkeypatch.setattr(module, "processor", lambda _: features)
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", None)
    compiled = numba.njit(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)
    arrays = tuple(numba.typeof(np.zeros(1, kind)) for kind in kinds)
    compiled.compile(arrays)
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    machine = llvm.Target.from_triple(triple).create_target_machine(name, opt=3)
    module = llvm.parse_assembly(compiled.inspect_llvm(arrays))
    module.triple, module.data_layout = triple, str(machine.target_data)
    return Counter(re.findall(r"^\t([a-z]\w*)", machine.emit_assembly(module), re.MULTILINE))


@pytest.mark.parametrize(
    ("function", "kinds", "target", "wanted", "count"),
    [
        (word_products, ("i2", "i2", "f4"), APPLE_M1, "sm(lal|ull)2?", 16),
        (word_products, ("i2", "i2", "f4"), AVX2, "vpmaddwd", 4),
        (byte_products, ("u1", "i4", "i2"), APPLE_M1, "sm(lal|ull)2?", 8),
        (byte_products, ("u1", "i4", "i2"), AVX2, "vpmaddubsw", 2),
    ],
)
def test_products_widen_in_one_instruction(function, kinds, target, wanted, count, monkeypatch):
    found = instructions(function, kinds, target, monkeypatch)
    assert sum(n for name, n in found.items() if re.fullmatch(wanted, name)) == count, found
    assert found.total() <= count + 25, found  # loads, stores and the function's own
