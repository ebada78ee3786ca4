"""Keeping our use of torch's threads and random numbers apart from the caller's."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def own_torch_state() -> Iterator[None]:
    """Small networks are fastest on one thread, which also makes results independent of the core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
