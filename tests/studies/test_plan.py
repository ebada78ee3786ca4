"""What a study file makes of its task, and what is made of the figures. Nothing is trained."""

import textwrap

import numpy as np
import pytest

from fmu_env.errors import TaskError
from fmu_env.studies.overrides import overridden
from fmu_env.studies.plan import trials, variants
from fmu_env.studies.report import mean_and_quartiles, write_study_report
from fmu_env.studies.results import ALL_CYCLES, pareto_fronts, summarise
from fmu_env.studies.schema import StudyFile

from support.browser import chart, opened, point_at, rows


def study_file(folder, text, task='task = "parallel-hev"\n'):
    path = folder / "study.toml"
    path.write_text(task + textwrap.dedent(text), encoding="utf-8")
    return StudyFile(path)


def planned(folder, text):
    return {variant.name: variant for variant in variants(study_file(folder, text))}


def test_short_forms_are_crossed(tmp_path):
    found = planned(
        tmp_path,
        """
        steps = 500
        [sweep]
        agents = ["ppo", "sac"]
        weights.kappa = [0.25, 1]
        rewards = ["fuel-nox", { preset = "fuel-wear", scale = 7 }]
        conversions = ["argmax"]
        """,
    )
    assert len(found) == len({each.recipe.training_digest for each in found.values()}) == 8
    recipe = found["sac, kappa=0.25, fuel-wear scale=7, argmax"].recipe
    file = recipe.problem.file
    assert (recipe.training.agent, recipe.training.steps, file.conversion.kind) == ("sac", 500, ["argmax"])
    assert list(file.reward) == ["fuel", "wear", "lag"] and "(1 - 0.25) * 7 *" in file.reward["wear"].expr


def test_labelled_overrides_reach_any_key(tmp_path):
    (tmp_path / "short.csv").write_text("time_s,speed_mps\n0,0\n10,5\n")
    found = planned(
        tmp_path,
        """
        settings = { hidden = [8], discount = 0.5 }
        [sweep]
        "settings.discount" = [0.9]
        [sweep.car]
        usual = {}
        heavy = { parameters.mass = 2000, scenario.cycle = "short.csv", remove = ["limits.soc"] }
        other = { task = "fuel-cell" }
        wrong = { agent = "pp0" }
        """,
    )
    usual, heavy, other = (found[f"discount=0.9, {name}"].recipe for name in ("usual", "heavy", "other"))
    assert usual.training.settings == {"hidden": [8], "discount": 0.9}
    assert "soc" in usual.problem.file.limits and "soc" not in heavy.problem.file.limits
    assert {"soc0", "mass"} <= heavy.problem.file.parameters.keys()
    assert heavy.problem.task().trip.cycles[0].name == "short" and other.problem.file.name == "fuel-cell"
    assert "Did you mean 'ppo'" in found["discount=0.9, wrong"].error


TASK = {
    "limits": {"battery.soc": {"min": 0, "max": 1}},
    "reward": {"fuel": "-a - b", "keep": {"preset": "soc-band"}},
    "conversion": "grid",
}


@pytest.mark.parametrize(
    ("text", "changed"),
    [
        ("a.b.limits.battery.soc.min = 0.2", {"limits": {"battery.soc": {"min": 0.2, "max": 1}}}),
        ('"limits.battery.soc.min" = [0.2]', {"limits": {"battery.soc": {"min": 0.2, "max": 1}}}),
        ('"limits.battery.soc" = [{ max = 2 }]', {"limits": {"battery.soc": {"max": 2}}}),
        ("conversion.points = [5]", {"conversion": {"kind": "grid", "points": 5}}),
        ('conversions = { mine = ["grid", "shift"] }', {"conversion": ["grid", "shift"]}),
        ('a.b.reward = { preset = "fuel" }', {"reward": {"preset": "fuel"}}),
        ('a.b.reward.more = "c"', {"reward": TASK["reward"] | {"more": "c"}}),
        ('rewards.mine = { only = "c" }', {"reward": {"only": "c"}}),
        ("rewards.own = {}", {}),
        ('agents.small = { agent = "sac", steps = 9 }', {"agent": "sac", "steps": 9}),
        ("weights.fuel = [2]", {"reward": TASK["reward"] | {"fuel": "(2) * (-a - b)"}}),
        (
            "weights = { keep.low = [0.5] }\na.b.weights.keep.weight = 3",
            {"reward": {"fuel": "-a - b", "keep": {"preset": "soc-band", "low": 0.5, "weight": 3}}},
        ),
    ],
)
def test_an_override_changes_only_what_it_names(text, changed, tmp_path):
    (choices,) = study_file(tmp_path, f"[sweep]\n{text}").combinations()
    assert overridden(TASK, choices) == TASK | changed


def test_a_run_is_kept_under_a_new_label_and_not_under_new_content(tmp_path):
    def folder(label, mass):
        found = planned(tmp_path, f"[sweep.car]\n{label} = {{ parameters.mass = {mass} }}")
        (trial,) = trials(list(found.values()), [0], tmp_path)
        trial.folder.mkdir(parents=True, exist_ok=True)
        return trial.folder

    assert folder("a", 1600) == folder("b", 1600) != folder("a", 1700)
    assert folder('"../up"', 1800).parents[1] == tmp_path / "trials"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step = 5", "step: this key is unknown. Did you mean 'steps'"),
        ("seeds = 5", r"seeds: .* belongs under \[sweep\]"),
        ("steps = 0", "steps: .*greater than 0"),
        ("[sweep]\nagnets = ['ppo']", "sweep.agnets: .* Did you mean 'agents'"),
        ("[sweep]\nagents = []", "sweep.agents: give a list"),
        ("[sweep]\nagents = ['ppo', 'ppo']", "given twice"),
        ("[sweep]\nseeds = [1, 1]", "a seed is given twice"),
        ("[sweep]\nseeds = 1_000_000_000_000", "more than 10,000 trials"),
        ("[sweep.x]\na = 1", "sweep.x.a: give a table"),
        ("[sweep.x]\na = { rewrd = 'fuel' }", "sweep.x.a.rewrd: .* Did you mean 'reward'"),
        ("[sweep]\nweights.fule = [1]", "fule=1: weights.fule: .* Did you mean 'fuel'"),
        ("settings.discont = 1", "Did you mean 'discount'"),
        ("remove = 'reward.fule'", "remove: the task has no 'reward.fule'"),
        ("[evaluate]\ncycles = ['us6']", "us06"),
        ("[report]\npareto = [['a']]", "report.pareto"),
        ("[sweep", "not valid TOML"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(text, message, tmp_path):
    with pytest.raises(TaskError, match=f"study.toml.*{message}"):
        planned(tmp_path, text)


def row(variant, seed, cycle, gap, nox, valid=True):
    figures = {"gap_to_dp_percent": gap, "nox_g": nox, "mpg": nox, "soc_final": 0.6}
    return {"variant": variant, "seed": seed, "error": None, "cycle": cycle, "valid": valid, **figures}


ROWS = [
    *(row("a", seed, "udds", gap, 1.0) for seed, gap in enumerate([1.0, 2.0, 6.0])),
    row("a", 3, "udds", -50.0, 0.0, valid=False),
    {"variant": "a", "seed": 4, "error": "<i>lost</i>"},
    row("<b>", 0, "udds", 1.0, 2.0),
    row("c", 0, "udds", 3.0, 3.0),
    row("d", 0, "udds", 0.0, 0.0, valid=False),
]


def test_invalid_runs_are_counted_and_never_averaged():
    a, *_, d = summarise(ROWS)
    assert (a["valid"], a["invalid"], a["failed"], d["valid"], d["figures"]) == (3, 1, 1, 0, {})
    spread = {"count": 3, "mean": 3, "min": 1, "q25": 1.5, "median": 2, "q75": 4, "max": 6}
    assert a["figures"]["gap_to_dp_percent"] == spread


def test_a_trial_counts_for_all_cycles_only_if_it_is_valid_on_each():
    runs = [row("a", 0, "udds", 1, 0), row("a", 0, "us06", 3, 0), row("a", 1, "udds", 9, 0)]
    overall, udds, _ = summarise([*runs, row("a", 1, "us06", 9, 0, valid=False)])
    assert (overall["cycle"], overall["valid"], overall["invalid"]) == (ALL_CYCLES, 1, 1)
    assert [each["figures"]["gap_to_dp_percent"]["mean"] for each in (overall, udds)] == [2, 5]


def test_a_front_holds_the_variants_that_none_beats():
    fronts = pareto_fronts(summarise(ROWS), [("gap_to_dp_percent", "nox_g"), ("gap_to_dp_percent", "mpg")])
    assert [each["front"] for each in fronts] == [["<b>", "a"], ["<b>", "c"]]


def test_curves_on_different_grids_are_averaged():
    grids = [np.array([0, 10.0]), np.array([2, 5, 10.0]), np.array([1, 5.0]), np.empty(0)]
    x, (mean, low, high) = mean_and_quartiles([(x, slope * x) for slope, x in enumerate(grids, 1)])
    assert (x.tolist(), mean.tolist()) == ([2, 5, 10], [4, 10, 15])
    assert (low[1], high[1]) == (7.5, 12.5)


def test_the_report_has_gaps_curves_and_fronts(tmp_path):
    given = study_file(tmp_path, "[report]\npareto = [['gap_to_dp_percent', 'nox_g'], ['mpg', 'nox']]")
    time = np.linspace(0, 4, 401)
    decays = [{"simulated_seconds": time, "weight_error": scale * 10**-time} for scale in (5, 10, 15)]
    summary, path = summarise(ROWS), tmp_path / "report.html"
    fronts = pareto_fronts(summary, given.report.pareto)
    write_study_report(path, given, ROWS, summary, fronts, {"a": decays, "<b>": [], "c": [], "d": []})
    with opened(path) as page:
        results, gaps = (rows(page.locator("table").nth(index)) for index in (0, 1))
        assert results[0][:6] == ["a", "udds", "3", "1", "1", "3.00 (1.50 to 4.00)"]
        assert gaps[0][5:] == ["3.00", "1.00", "1.50", "2.00", "4.00", "6.00"] and gaps[1][0] == "<b>"
        learning = chart(page, "log₁₀ weight_error")
        assert point_at(page, learning, 0.75) == pytest.approx({"a": -2}, abs=0.02)
        assert learning.locator("g.area").count() == 1
        assert "On the front: <b>; a" in chart(page, "nox_g against gap_to_dp_percent, udds").inner_text()
        mistake, failure = page.locator(".fault").all_inner_texts()
        assert "no trial gave 'nox'. Did you mean 'nox_g'" in mistake and failure == "a, seed 4: <i>lost</i>"
