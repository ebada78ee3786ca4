"""The way into this package: a batch of instances of one FMU, stepped as its probe requires."""

import logging
import os
import weakref
from collections.abc import Callable
from contextlib import ExitStack, closing

import numpy as np

from fmu_env.fmi.batch import Batch
from fmu_env.fmi.exchange import allocate
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.load.library import Library
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.pool import Pool
from fmu_env.fmi.probe.audit import Audit
from fmu_env.fmi.probe.search import Experiment, progress
from fmu_env.fmi.probe.stored_plans import find_plan, keep_plan
from fmu_env.fmi.probe.trials import Trials
from fmu_env.fmi.setup import MAX_LIBRARY_COPIES, SteppingPlan, Wiring
from fmu_env.workers.cores import usable_cores

logger = logging.getLogger("fmu_env")


class Plants:
    """Fill the exchange, mark its active rows, and call `reset` or `step`. Both return failures by row."""

    def __init__(
        self,
        description: Description,
        wiring: Wiring,
        experiment: Experiment,
        size: int,
        workers: int | None,
        plan: SteppingPlan | None = None,
    ) -> None:
        """`workers` is 0 to run in this process where the FMU allows it, and None for one on each core."""
        self._wiring, self._experiment, self._unpacked = wiring, experiment, Unpacked(description)
        self.audit: Audit | None = None
        with ExitStack() as resources:
            resources.callback(self._unpacked.scratch.close)
            self.plan = plan or find_plan(self._unpacked, experiment)
            if self.plan.caveat:
                logger.warning("%s", self.plan.caveat)
            binary = self._unpacked.binary(self.plan)
            batch: Batch | Pool
            if workers == 0 and not wiring.files and _fits_here(description, self.plan, size):
                exchange = allocate(size, wiring.widths)
                batch = Batch(binary, wiring, self.plan, exchange, exchange.active)
            else:
                count, timeout = workers or usable_cores(), experiment.choices.timeout
                batch = Pool(binary, wiring, self.plan, size, count, timeout)
            resources.callback(batch.close)
            self._resources = resources.pop_all()
        self._batch, self.exchange, self.reset, self.step = batch, batch.exchange, batch.reset, batch.step
        self.close = weakref.finalize(self, _close, self._resources, os.getpid())

    def start_audit(self) -> None:
        """Record the first instance's episodes from its next reset on."""
        batch, choices = self._batch, self._experiment.choices
        if not (choices.repeatable and isinstance(batch, Pool)):
            return
        probed = {variable.name for variable in self._experiment.wiring.outputs}
        columns = np.array([variable.name in probed for variable in self._wiring.outputs], np.bool_)
        trials = Trials(self._unpacked, self._wiring, choices.timeout)
        self.audit = audit = Audit(self.exchange, trials, self.plan, columns)
        self._resources.callback(audit.close)

        def noted(failures: dict[int, Failure], is_reset: bool) -> dict[int, Failure]:
            audit.note(is_reset)
            return failures

        self.reset, self.step = lambda: noted(batch.reset(), True), lambda: noted(batch.step(), False)

    def refine(self) -> bool:
        """Whether the recorded episode was not accurate. Later episodes then get a plan under which it is."""
        audit = self.audit if self.close.alive else None
        if not (audit and isinstance(self._batch, Pool) and (plan := audit.better_plan())):
            return False
        description = self._unpacked.description
        progress.info("%s needs finer steps or a cleaner reset under this controller.", description.path.name)
        keep_plan(description, self._experiment, plan)
        self._batch.adopt(self._unpacked.binary(plan), plan)
        audit.start_over(plan)
        self.plan = plan
        return True

    def audited[Result](self, episode: Callable[[], Result]) -> Result:
        """Run an episode in the first instance, and again for as long as the plan must be refined for it."""
        self.start_audit()
        if self.audit:
            self.audit.prepare()
        result = episode()
        while self.refine():
            result = episode()
        return result


def stepping_plan(description: Description, experiment: Experiment) -> SteppingPlan:
    unpacked = Unpacked(description)
    with closing(unpacked.scratch):
        return find_plan(unpacked, experiment)


def _fits_here(description: Description, plan: SteppingPlan, size: int) -> bool:
    copies = 1 if plan.isolation == "shared" else size
    full = description.from_openmodelica and Library.openmodelica_copies + copies > MAX_LIBRARY_COPIES
    # A Python plant would import its modules into the caller, where another's may have the same names.
    return not (plan.needs_workers or full or description.made_by("pythonfmu"))


def _close(resources: ExitStack, owner: int) -> None:
    if os.getpid() == owner:
        resources.close()
