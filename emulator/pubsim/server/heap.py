"""Hints to glibc's allocator. A fresh page costs a fault, which takes longer than filling it does."""

import mmap
import sys
from functools import cache
from typing import Any

from pubsim.cloud import Cloud
from pubsim.core.settings import MIB

_REUSED_BLOCK_BYTES = 24 * MIB
_HUGE_STRETCH_BYTES = 16 * MIB


class Heap:
    def __init__(self, cloud: Cloud) -> None:
        self._stretch = 0
        """The address of the stretch that asks for huge pages."""
        # glibc maps each large block afresh until it has seen one of that size freed. This one is never
        # touched, so it costs nothing.
        bytes(_REUSED_BLOCK_BYTES)
        if sys.platform == "linux":
            cloud.on_reset.connect(lambda _: self._trim())
            cloud.store.on_growing.connect(self._use_huge_pages)

    def _trim(self) -> None:
        """glibc keeps what each thread has freed, which after large requests is a hundred MiB."""
        if libc := _glibc():
            self._advise(libc, huge=False)
            libc.malloc_trim(0)

    def _use_huge_pages(self) -> None:
        """For the stretch that the heap grows into next. Elsewhere, the kernel would fill gaps with them."""
        if libc := _glibc():
            self._advise(libc, huge=False)
            block = libc.malloc(_HUGE_STRETCH_BYTES) or 0
            libc.free(block)
            self._stretch = block - block % mmap.PAGESIZE
            self._advise(libc, huge=True)

    def _advise(self, libc: Any, *, huge: bool) -> None:
        if self._stretch and sys.platform == "linux":
            advice = mmap.MADV_HUGEPAGE if huge else mmap.MADV_NOHUGEPAGE
            libc.madvise(self._stretch, _HUGE_STRETCH_BYTES, advice)


@cache
def _glibc() -> Any:
    """None under musl, which gives memory back by itself."""
    from ctypes import CDLL, c_int, c_size_t, c_void_p

    libc = CDLL(None)
    libc.malloc.restype, libc.malloc.argtypes = c_void_p, [c_size_t]
    libc.free.argtypes, libc.madvise.argtypes = [c_void_p], [c_void_p, c_size_t, c_int]
    return libc if hasattr(libc, "malloc_trim") else None
