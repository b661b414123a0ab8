"""Read-only memory stays read-only through every view and crossing."""

import jax.numpy as jnp
import numpy as np
import pytest
from checks import aligned, assert_copy, assert_equal, assert_view
from producers import STRIDED_PROTOCOLS, OnlyLegacyDLPack

import isthmus as ix


@pytest.mark.parametrize("through", STRIDED_PROTOCOLS.values(), ids=STRIDED_PROTOCOLS)
def test_every_view_refuses_writes(read_only, a, through):
    x = ix.asarray(through(ix.asarray(read_only)))
    for view in (x[1:].mT, x.T, x.reshape(-1), x.view("int32"), ix.asarray(x.usm_data)):
        assert not view.flags.writable
        assert not view.flags.writeable
        assert view.data.readonly
        with pytest.raises(ValueError, match="read-only"):
            ix.copyto(view, ix.zeros((), dtype=view.dtype))
        with pytest.raises(ValueError, match="read-only"):
            view[...] = 0
    with pytest.raises(ValueError, match="read-only"):
        x.usm_data.copy_from_host(b"\0")
    assert_equal(read_only, a)


def test_each_library_gets_what_it_can_be_trusted_with(read_only, a):
    assert_copy(read_only, "torch", because="read-only").zero_()
    assert_view(read_only, "torch", allow_alias=True)
    assert not assert_view(read_only, "numpy").flags.writeable
    assert not np.from_dlpack(ix.asarray(read_only)).flags.writeable
    assert_equal(ix.to(read_only, "jax"), a)
    assert_equal(read_only, a)


def test_jax_arrays_are_read_only_and_return_as_views():
    original = jnp.arange(3)
    x = assert_view(original)
    assert not x.flags.writable
    assert_copy(original, "torch", because="read-only")
    assert_view(x, "jax")
    assert ix.shares_memory(jnp.from_dlpack(x), original)


def test_a_legacy_capsule_cannot_carry_the_flag(a):
    assert not ix.asarray(OnlyLegacyDLPack(a)).flags.writable
    frozen = aligned(a)
    frozen.flags.writeable = False
    assert not ix.shares_memory(np.from_dlpack(OnlyLegacyDLPack(ix.asarray(frozen))), frozen)
    with pytest.raises(ix.CopyRequiredError, match="read-only"):
        ix.asarray(frozen).__dlpack__(copy=False)


def test_broadcasts_are_read_only(a):
    assert not ix.broadcast_to(ix.asarray(a), (3, 2, 5)).flags.writable
    assert not ix.asarray(np.broadcast_arrays(a[0], a)[0]).flags.writable
