"""The way into this package: a batch of instances of one FMU, handled as its probe requires."""

import hashlib
import json
import logging
import os
import weakref
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

from filelock import FileLock

from fmu_env.fmi.batch import Batch
from fmu_env.fmi.description import Description
from fmu_env.fmi.exchange import allocate
from fmu_env.fmi.library import Library
from fmu_env.fmi.pool import MAX_WORKERS, Pool, usable_cores
from fmu_env.fmi.probe import Probe
from fmu_env.fmi.scratch import Scratch
from fmu_env.fmi.setup import MAX_LIBRARY_COPIES, Choices, Handling, Wiring
from fmu_env.fmi.trials import Script
from fmu_env.fmi.unpacked import Unpacked
from fmu_env.jit import sources_digest
from fmu_env.storage import cache_folder, replacing

PROBES = "probes"


@dataclass(frozen=True)
class Experiment:
    """What the probe is to try."""

    wiring: Wiring
    choices: Choices
    scripts: Sequence[Script]
    episode_ticks: int


class Plants:
    """Fill the exchange, mark its active rows, and call `reset` or `step`. Both return failures by row."""

    def __init__(
        self, description: Description, wiring: Wiring, experiment: Experiment, size: int, workers: int | None
    ) -> None:
        """`workers` is 0 to run in this process where the FMU allows it, and None for one on each core."""
        unpacked = Unpacked(description)
        try:
            self.handling = _handling(unpacked, experiment)
            if self.handling.caveat:
                logging.getLogger("fmu_env").warning("%s", self.handling.caveat)
            binary = unpacked.binary(self.handling.interface)
            batch: Batch | Pool
            if workers == 0 and _fits_here(description, self.handling, size):
                exchange = allocate(size, wiring.widths)
                batch = Batch(binary, wiring, self.handling, exchange, exchange.active)
            else:
                count, timeout = workers or usable_cores(), experiment.choices.timeout
                batch = Pool(binary, wiring, self.handling, size, count, timeout)
        except BaseException:
            unpacked.scratch.close()
            raise
        self.exchange, self.reset, self.step = batch.exchange, batch.reset, batch.step
        self.close = weakref.finalize(self, _close, batch, unpacked.scratch, os.getpid())


def most_instances(description: Description, experiment: Experiment) -> int | None:
    """How many instances are sensible, if each needs a process of its own."""
    unpacked = Unpacked(description)
    with closing(unpacked.scratch):
        alone = _handling(unpacked, experiment).isolation == "process"
    return min(2 * usable_cores(), MAX_WORKERS) if alone else None


def _fits_here(description: Description, handling: Handling, size: int) -> bool:
    copies = 1 if handling.isolation == "shared" else size
    full = description.from_openmodelica and Library.openmodelica_copies + copies > MAX_LIBRARY_COPIES
    # A Python plant would import its modules into the caller, where another's may have the same names.
    return not (handling.needs_workers or full or description.made_by("pythonfmu"))


def _close(batch: Batch | Pool, scratch: Scratch, owner: int) -> None:
    if os.getpid() == owner:
        batch.close()
        scratch.close()


def verdict_file(description: Description, experiment: Experiment) -> Path:
    """The probe's verdict is kept for as long as the FMU, the task and this code stay the same."""
    wiring, choices = experiment.wiring, experiment.choices
    scripts, ticks = experiment.scripts, experiment.episode_ticks
    here = Path(__file__).parent
    code = sources_digest(here), sources_digest(here / "kernel")
    key = hashlib.sha256(repr((description.digest, wiring, choices, ticks, code)).encode())
    for episode in (scripts[0].episode, scripts[0].disturbance):
        key.update(episode.parameters.tobytes() + episode.inputs.tobytes())
    return cache_folder(PROBES) / f"{key.hexdigest()}.json"


def _handling(plant: Unpacked, experiment: Experiment) -> Handling:
    verdict = verdict_file(plant.description, experiment)
    # Environments that start together must get one verdict, and a probe's depends a little on the clock.
    with FileLock(verdict.with_suffix(".lock")):
        if not verdict.exists():
            probe = Probe(plant, experiment.wiring, experiment.choices)
            handling = probe.find_handling(experiment.scripts, experiment.episode_ticks)
            with replacing(verdict) as draft:
                draft.write_text(json.dumps(asdict(handling)))
        return Handling(**json.loads(verdict.read_text()))
