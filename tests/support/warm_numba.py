"""Importing this does what each worker would do before it loads a kernel."""

import gc

from numba.core.registry import cpu_target

import fmu_env.fmi.pool
import fmu_env.fmi.probe.trials  # noqa: F401

cpu_target.target_context.refresh()
gc.freeze()  # Or each forked process would copy the pages that its collector visits.
