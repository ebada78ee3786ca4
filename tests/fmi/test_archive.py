import random
import stat
import time
import zipfile

import pytest

from fmu_env.errors import PlantError
from fmu_env.fmi.load import archive

SPEED = '<ScalarVariable name="v" valueReference="0" causality="output"><Real/></ScalarVariable>'


def description(variables=SPEED, version="2.0", before="", inside=""):
    return (
        f'{before}<fmiModelDescription fmiVersion="{version}" modelName="m">'
        f'<CoSimulation modelIdentifier="m"/>{inside}<ModelVariables>{variables}</ModelVariables>'
        "</fmiModelDescription>"
    )


@pytest.fixture
def zipped(tmp_path):
    def write(files=(), xml=None, method=zipfile.ZIP_DEFLATED):
        path = tmp_path / "m.fmu"
        with zipfile.ZipFile(path, "w", method) as fmu:
            for name, content in {"modelDescription.xml": xml or description(), **dict(files)}.items():
                fmu.writestr(name, content)
        return path

    return write


def unix_entry(name, mode):
    entry = zipfile.ZipInfo(name)
    entry.create_system, entry.external_attr = 3, mode << 16
    return entry


def test_both_forms_agree(zipped, tmp_path):
    fmu = zipped({"binaries\\win64\\": "", "binaries\\win64\\m.dll": "code", "./resources/a.txt": "data"})
    folder = tmp_path / "folder"
    archive.unpack(fmu, folder)
    names = ["binaries/win64/m.dll", "modelDescription.xml", "resources/a.txt"]
    assert archive.members(fmu) == archive.members(folder) == names
    assert archive.digest(fmu) == archive.digest(folder)
    assert archive.read_description(folder).modelVariables[0].name == "v"

    for index, source in enumerate([fmu, folder]):
        part = tmp_path / str(index)
        archive.unpack(source, part, only=["binaries"])
        assert [path.name for path in part.iterdir()] == ["binaries"]
        assert (part / names[0]).read_text() == "code"


def test_the_digest_follows_names_and_contents(zipped):
    changes = [{"a": "x"}, {"a": "y"}, {"b": "x"}, {"a": "x", "b": ""}]
    assert len({archive.digest(zipped(files)) for files in changes}) == len(changes)


def test_programs_stay_executable(zipped, tmp_path):
    archive.unpack(zipped({unix_entry("resources/run", stat.S_IFREG | 0o4755): ""}), tmp_path / "out")
    assert (tmp_path / "out/resources/run").stat().st_mode & (stat.S_IXUSR | stat.S_ISUID) == stat.S_IXUSR


@pytest.mark.parametrize("name", ["../x", "resources/../../x", "..\\x", "/x", "C:\\x", "./C:/x", "a/.. /x"])
def test_paths_that_leave_are_refused_before_anything_is_written(name, zipped, tmp_path):
    with pytest.raises(PlantError, match="leaves the archive"):
        archive.unpack(zipped({name: "x"}), tmp_path / "a/b")
    assert [path.name for path in tmp_path.iterdir()] == ["m.fmu"]


def test_links_are_refused(zipped, tmp_path):
    archive.unpack(zipped(), tmp_path / "folder")
    (tmp_path / "folder/resources").symlink_to(tmp_path)
    for fmu in (tmp_path / "folder", zipped({unix_entry("resources", stat.S_IFLNK | 0o777): ".."})):
        with pytest.raises(PlantError, match="'resources' is a link"):
            archive.members(fmu)


def test_a_bomb_is_refused(zipped):
    with pytest.raises(PlantError, match="archive bomb"):
        archive.digest(zipped({"resources/zeros": bytes(65 * archive.MIB)}))


def test_an_entry_that_understates_its_size_is_not_inflated(tmp_path):
    with zipfile.ZipFile(tmp_path / "m.fmu", "w", zipfile.ZIP_DEFLATED) as fmu:
        fmu.writestr("modelDescription.xml", description())
        fmu.writestr("zeros", bytes(8 * archive.MIB))
        fmu.getinfo("zeros").file_size = 10
    with pytest.raises(PlantError, match="damaged"):
        archive.unpack(tmp_path / "m.fmu", tmp_path / "out")
    assert (tmp_path / "out/zeros").stat().st_size <= 10


def test_only_deflate_is_read(zipped):
    with pytest.raises(PlantError, match="deflate"):
        archive.members(zipped(method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_BYTES", "MAX_DESCRIPTION_BYTES"])
def test_limits(limit, zipped, monkeypatch):
    monkeypatch.setattr(archive, limit, 1)
    with pytest.raises(PlantError, match="limit"):
        archive.read_description(zipped({"a": ""}))


def test_files_that_are_not_fmus(tmp_path):
    (tmp_path / "text.fmu").write_text("model M end M;")
    with zipfile.ZipFile(tmp_path / "nested.fmu", "w") as fmu:
        fmu.writestr("m/modelDescription.xml", description())
    for name, message in [
        ("missing.fmu", "no such FMU"),
        ("text.fmu", "cannot be read as a zip"),
        ("nested.fmu", "zip the contents of that folder"),
        ("", "has no modelDescription.xml"),
    ]:
        with pytest.raises(PlantError, match=f"{name}.*{message}"):
            archive.read_description(tmp_path / name)


def test_damage_anywhere_is_a_plant_error_or_harmless(zipped):
    fmu = zipped({"resources/a.txt": "data" * 20})
    whole, draw = fmu.read_bytes(), random.Random(0)
    for position in range(len(whole)):
        fmu.write_bytes(whole[:position] + bytes([draw.randrange(256)]) + whole[position + 1 :])
        try:
            assert archive.read_description(fmu).modelVariables[0].name == "v"
            archive.digest(fmu)
        except PlantError:
            pass


def test_entities_are_refused(zipped, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    laughs = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
    outside = f'<!ENTITY e12 SYSTEM "{(tmp_path / "private.txt").as_uri()}">'
    start = time.process_time()
    for entities in (laughs, outside, '<!ENTITY e12 "plain">'):
        for use in ("<a>&e12;</a>", '<a b="&e12;"/>'):
            xml = description(before=f"<!DOCTYPE fmiModelDescription [{entities}]>", inside=use)
            with pytest.raises(PlantError, match="is refused"):
                archive.read_description(zipped(xml=xml))
    assert time.process_time() - start < 2


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (description(version="1.0"), "FMI 1.0. Export the model again"),
        ("<html/>", "not an FMI model description"),
        (description()[:-5], "refused as XML.*line 1"),
        (description('<ScalarVariable name="v"><Real/></ScalarVariable>'), "breaks the FMI standard"),
    ],
)
def test_unusable_descriptions(xml, message, zipped):
    with pytest.raises(PlantError, match=message):
        archive.read_description(zipped(xml=xml))


def test_flaws_that_do_not_stop_an_fmu_are_let_pass(zipped):
    types = '<SimpleType name="T"><!-- c --><Real unit="m" odd="1"/></SimpleType>'
    types = f"<TypeDefinitions>{types}</TypeDefinitions>"
    variables = (
        '<ScalarVariable name="p" valueReference="0" causality="parameter">'
        '<Real declaredType="T"/></ScalarVariable>'
        '<ScalarVariable name="y" valueReference="1"><Real declaredType="Undefined"/></ScalarVariable>'
    )
    p, y = archive.read_description(zipped(xml=description(variables, "2.0.4", inside=types))).modelVariables
    assert (p.initial, p.declaredType.unit, y.initial, y.declaredType) == ("exact", "m", "calculated", None)


def test_fmi_3(zipped):
    variables = '<UInt8 name="gear" valueReference="0" causality="input" start="1" min="1" max="6"/>'
    model = archive.read_description(zipped(xml=description(variables, "3.0.1")))
    assert (model.fmiVersion, model.fmiMajorVersion, model.modelVariables[0].max) == ("3.0.1", 3, "6")


def test_fifty_thousand_variables(zipped):
    fmu = zipped(xml=description("".join(SPEED.replace('"v"', f'"v{i}"') for i in range(50_000))))
    start = time.process_time()
    assert len(archive.read_description(fmu).modelVariables) == 50_000
    assert time.process_time() - start < 15
