"""The page runs at its full budget, and its controller does what the page says."""

import numpy as np
import pytest

from fmu_env.workflow import evaluate

from support import givens, pages
from support.manual import EXAMPLES
from support.openmodelica import needs_msl


@pytest.fixture(autouse=True)
def scratch_folder_and_small_budgets(tmp_path, monkeypatch):
    """In place of the folder's own, which would shrink the training."""
    monkeypatch.chdir(tmp_path)


@needs_msl
def test_it_beats_the_power_follower_at_each_mass_and_follows_its_target(monkeypatch):
    evaluations, whole = [], evaluate.evaluate

    def noted(*arguments, **options):
        evaluations.append(whole(*arguments, **options))
        return evaluations[-1]

    monkeypatch.setattr(evaluate, "evaluate", noted)
    for example in (each for each in EXAMPLES if each.page == "docs/vehicle-project.md"):
        givens.provide(example.text)
        pages.run(example, {})
    masses, targets = evaluations
    for ours, theirs in zip(masses[:3], masses[3:], strict=True):
        assert ours["valid"] and "constraint_breaches" not in ours and theirs["controller"] == "PowerFollower"
        assert ours["fuel_corrected_g"] < theirs["fuel_corrected_g"]
        assert ours["engine_starts"] <= 2 * theirs["engine_starts"]
    assert np.diff([each["soc_final"] for each in targets]) == pytest.approx([0.1, 0.1], abs=0.05)
