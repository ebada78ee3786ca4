"""An FMU's files in a scratch folder, ready to be loaded."""

import re

from fmu_env.errors import PlantError
from fmu_env.fmi.kernel.instance import MAX_CLOCKS
from fmu_env.fmi.load import archive
from fmu_env.fmi.load.binaries import library_path
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.setup import Binary, Build, InterfaceName, SteppingPlan
from fmu_env.workers.scratch import Scratch

PERIODIC = ("constant", "fixed", "tunable")


class Unpacked:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.scratch = Scratch()
        self._folder = self.scratch.path / "fmu"
        self._binaries: dict[tuple[InterfaceName, Build], Binary] = {}
        self._members = archive.members(description.path)
        parts = {name.partition("/")[0] for name in self._members} - {"sources", "documentation"}
        archive.unpack(description.path, self._folder, only=[*parts])
        (self._folder / "resources").mkdir(parents=True, exist_ok=True)

    def binary(self, plan: SteppingPlan) -> Binary:
        key = plan.interface, plan.build
        if key not in self._binaries:
            self._binaries[key] = self._find(*key)
        return self._binaries[key]

    def needs_own_process(self, plan: SteppingPlan) -> bool:
        """Copies of its library share the libraries that it brings along, and so their globals."""
        own = self.binary(plan).library
        identifiers = {offer.modelIdentifier for offer in self.description.interfaces.values()}
        brought = [
            path
            for path in map(self._folder.joinpath, self._members)
            if own.suffix in path.suffixes and path.stem not in identifiers
        ]
        return bool(
            brought and self.description.interfaces[plan.interface].canBeInstantiatedOnlyOncePerProcess
        )

    def _find(self, interface: InterfaceName, build: Build) -> Binary:
        description, model = self.description, self.description.model
        self._check_clocks(interface)
        library = library_path(description.path, self._folder, model, interface, build)
        offer, fmi3 = description.interfaces[interface], model.fmiMajorVersion == 3
        solved_here = interface == "me"
        return Binary(
            name=description.path.name,
            digest=description.digest,
            folder=self._folder,
            library=library,
            token=model.guid,
            fmi3=fmi3,
            nominals=description.state_nominals if solved_here else (),
            indicator_count=model.numberOfEventIndicators if solved_here else 0,
            event_mode=solved_here or offer.hasEventMode,
            reports_steps=solved_here and (fmi3 or offer.needsCompletedIntegratorStep),
            from_openmodelica=description.from_openmodelica,
            clocks=description.input_clocks,
            log_categories=self._log_categories(fmi3),
        )

    def _log_categories(self, fmi3: bool) -> tuple[str, ...] | None:
        """With logging off, some FMUs do not say why they fail. Others of FMI 2 would log every call."""
        declared = [category.name for category in self.description.model.logCategories]
        failures = tuple(name for name in declared if re.search("warning|discard|error|fatal", name, re.I))
        return (
            failures if (fmi3 or self.description.from_openmodelica) and (failures or not declared) else None
        )

    def _check_clocks(self, interface: InterfaceName) -> None:
        name, clocks = self.description.path.name, self.description.input_clocks
        advice = "Export it with periodic clocks, or with its clocks inside."
        for clock in clocks:
            if clock.variability not in PERIODIC:
                raise PlantError(
                    f"{name}: the input clock '{clock.name}' is {clock.variability}, and fmu-env drives only"
                    f" periodic ones. {advice}"
                )
        if len(clocks) > MAX_CLOCKS:
            raise PlantError(f"{name} has {len(clocks)} input clocks, and the limit is {MAX_CLOCKS}.")
        if clocks and interface == "cs" and not self.description.interfaces["cs"].hasEventMode:
            raise PlantError(f"{name}: the input clock '{clocks[0].name}' needs Event Mode, which it lacks.")
