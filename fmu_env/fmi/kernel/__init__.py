"""The compiled stepping core: numba functions that call FMI functions by address."""
