"""No output replaces something else, and two runs are told apart."""

import pytest

import fmu_env
from fmu_env.errors import FmuEnvError

from support.plants import plant
from support.tasks import LAG_BODY, write_task

SCENARIO = '    [scenario]\n    cycle = "trip.csv"\n    speed_unit = "km/h"\n    [metrics]\n'
METRICS = "".join(
    f'    v_{kind} = {{ {kind} = "cycle.speed" }}\n' for kind in ("sum", "mean", "rms", "min", "max", "final")
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outputs")
    (folder / "trip.csv").write_text("time,speed\n0,0\n1,14.4\n2,10.8\n")
    task = write_task(folder, plant("lag"), LAG_BODY + SCENARIO + METRICS, step=1)
    for seed, name in enumerate(["my-run", "my_run"]):
        fmu_env.train(task, steps=200, seed=seed, out=folder / name, progress=False)
    return folder


def refused(target, reason, write):
    before = target.read_bytes()
    with pytest.raises(FmuEnvError, match=reason):
        write(target)
    assert target.read_bytes() == before


def test_controllers_and_episodes(folder, tmp_path):
    def export(run, **options):
        return fmu_env.export_controller(folder / run, "native", platforms=["host"], out=tmp_path, **options)

    def cosim(csv):
        fmu_env.cosim(folder / "task.toml", fmu, csv=csv)

    fmu = export("my-run")["native"]
    assert export("my-run")["native"] == fmu
    refused(fmu, "something else", lambda _: export("my_run"))
    refused(fmu, "something else", lambda _: export("my-run", fmi_version=3))

    (tmp_path / "log.csv").write_text("time,speed\n0,1\n")
    for _ in range(2):
        cosim(tmp_path / "episode.csv")
    refused(folder / "trip.csv", "an input", cosim)
    refused(fmu, "an input", cosim)
    refused(tmp_path / "log.csv", "something else", cosim)
    refused(folder / "my-run/metrics.csv", "a part of the run", cosim)


def test_reports(folder, tmp_path):
    def report(page, run="my-run"):
        fmu_env.evaluate(folder / run, report=page)

    for _ in range(2):
        report(tmp_path / "page.html")
    refused(tmp_path / "page.html", "something else", lambda page: report(page, "my_run"))
    refused(folder / "my-run/task.toml", "a part of the run", report)
    refused(folder / "task.toml", "something else", report)


def test_metrics_labels_and_the_speed_unit(folder, tmp_path):
    (tmp_path / "other.csv").write_text("time,speed\n0,0\n1,21.6\n2,28.8\n")
    page, other = tmp_path / "page.html", folder / "my_run"
    first, second = fmu_env.evaluate(folder / "my-run", tmp_path / "other.csv", against=[other], report=page)
    assert [first["controller"], second["controller"]] == ["ppo (my-run)", "ppo (my_run)"]
    expected = {"v_sum": 14, "v_mean": 7, "v_rms": 50**0.5, "v_min": 6, "v_max": 8, "v_final": 8}
    assert {name: first[name] for name in expected} == pytest.approx(expected)
    assert all(text in page.read_text("utf-8") for text in ("ppo (my_run)", "v_rms"))
