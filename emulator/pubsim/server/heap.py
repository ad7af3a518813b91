"""Hints to glibc's allocator, so that memory follows what is stored and a fresh page costs little."""

import mmap
import sys
from importlib.util import find_spec

from pubsim.cloud import Cloud
from pubsim.core.settings import MIB

_M_ARENA_MAX = -8
# A Python that was built for old systems, as conda's are, lacks these names.
_MADV_HUGEPAGE, _MADV_NOHUGEPAGE = 14, 15
_REUSED_BLOCK_BYTES = 24 * MIB
_HUGE_STRETCH_BYTES = 16 * MIB


def tune_heap(cloud: Cloud) -> None:
    """Call it before grpcio starts its threads. musl has no such controls, and needs none."""
    if sys.platform != "linux" or not find_spec("_ctypes"):
        return
    from ctypes import CDLL, c_int, c_size_t, c_void_p

    libc = CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        return
    libc.malloc.restype, libc.malloc.argtypes = c_void_p, [c_size_t]
    libc.free.argtypes, libc.madvise.argtypes = [c_void_p], [c_void_p, c_size_t, c_int]
    # Otherwise each of grpcio's threads keeps a few MiB of its own.
    libc.mallopt(_M_ARENA_MAX, 1)
    # glibc maps each large block afresh, at a fault for every page, until it has seen one of that size freed.
    libc.free(libc.malloc(_REUSED_BLOCK_BYTES))
    stretch = 0

    def use_huge_pages() -> None:
        """Only where the heap grows next. Elsewhere the kernel would fill its gaps with them."""
        nonlocal stretch
        if stretch:
            libc.madvise(stretch, _HUGE_STRETCH_BYTES, _MADV_NOHUGEPAGE)
        if block := libc.malloc(_HUGE_STRETCH_BYTES):
            libc.free(block)
            stretch = block - block % mmap.PAGESIZE
            libc.madvise(stretch, _HUGE_STRETCH_BYTES, _MADV_HUGEPAGE)

    cloud.store.on_growing.connect(use_huge_pages)
    cloud.on_reset.connect(lambda _: libc.malloc_trim(0))
