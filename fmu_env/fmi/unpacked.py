"""An FMU's binaries and resources in a scratch folder, ready to be loaded."""

import shutil
from pathlib import Path

from fmu_env.errors import PlantError
from fmu_env.fmi import archive
from fmu_env.fmi.binaries import library_path
from fmu_env.fmi.description import Description
from fmu_env.fmi.scratch import Scratch
from fmu_env.fmi.setup import Binary, InterfaceName


class Unpacked:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.scratch = Scratch()
        self._folder = self.scratch.path / "fmu"
        self._binaries: dict[InterfaceName, Binary] = {}
        archive.unpack(description.path, self._folder, only=["binaries", "resources"])
        (self._folder / "resources").mkdir(parents=True, exist_ok=True)

    def binary(self, interface: InterfaceName) -> Binary:
        if interface not in self._binaries:
            self._binaries[interface] = self._find(interface)
        return self._binaries[interface]

    def _find(self, interface: InterfaceName) -> Binary:
        description, model = self.description, self.description.model
        library = library_path(description.path, self._folder, model, interface)
        if not library.is_relative_to(self._folder):
            built = self._folder / "binaries" / f"built-{interface}"
            built.mkdir(parents=True, exist_ok=True)
            library = Path(shutil.copy(library, built))
        offer, fmi3 = description.interfaces[interface], model.fmiMajorVersion == 3
        solved_here = interface == "me"
        if solved_here and description.has_input_clocks:
            raise PlantError(
                f"{description.path.name} has input clocks, which fmu-env does not drive."
                " Export it for Co-Simulation, or with its clocks inside."
            )
        return Binary(
            name=description.path.name,
            digest=description.digest,
            folder=self._folder,
            library=library,
            token=model.guid,
            fmi3=fmi3,
            nominals=description.state_nominals if solved_here else (),
            indicator_count=model.numberOfEventIndicators if solved_here else 0,
            event_mode=solved_here or (offer.hasEventMode and not description.has_input_clocks),
            reports_steps=solved_here and (fmi3 or offer.needsCompletedIntegratorStep),
            from_openmodelica=description.from_openmodelica,
        )
