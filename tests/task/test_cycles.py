import re
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fmu_env
from fmu_env.errors import TaskError
from fmu_env.task.cycles import builtin_cycles, files, load_cycle, rows, save_cycle

from support.plants import plant
from support.tasks import write_task


@pytest.fixture
def load(tmp_path):
    def load_text(text, speed_unit=None):
        (tmp_path / "trip.csv").write_bytes(text.encode())
        return load_cycle("trip.csv", tmp_path, speed_unit)

    return load_text


def write_workbook(path, sheets):
    """Sheets map cell names to text, to numbers, or to (number, style).

    Style 1 is a date, 2 a duration, 3 and 4 are percentages, and 5 only appends a percent sign.
    """
    main = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    relations = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    package = 'xmlns="http://schemas.openxmlformats.org/package/2006/relationships"'
    listed = linked = ""
    with zipfile.ZipFile(path, "w") as archive:
        for i, (name, cells) in enumerate(sheets.items(), start=1):
            listed += f'<sheet name="{name}" sheetId="{i}" r:id="r{i}"/>'
            linked += f'<Relationship Id="r{i}" Type="{relations}/worksheet" Target="worksheets/s{i}.xml"/>'
            rows = "".join(f"<row>{workbook_cell(*item)}</row>" for item in cells.items())
            archive.writestr(
                f"xl/worksheets/s{i}.xml", f"<worksheet {main}><sheetData>{rows}</sheetData></worksheet>"
            )
        book = f'<workbook {main} xmlns:r="{relations}"><sheets>{listed}</sheets></workbook>'
        root = f'<Relationship Id="r" Type="{relations}/officeDocument" Target="xl/workbook.xml"/>'
        custom = '<numFmt numFmtId="164" formatCode="0.0%"/><numFmt numFmtId="165" formatCode="0.0\\%"/>'
        formats = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 22, 46, 10, 164, 165))
        styles = f"<numFmts>{custom}</numFmts><cellXfs>{formats}</cellXfs>"
        archive.writestr("xl/workbook.xml", book)
        archive.writestr("xl/styles.xml", f"<styleSheet {main}>{styles}</styleSheet>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships {package}>{linked}</Relationships>")
        archive.writestr("_rels/.rels", f"<Relationships {package}>{root}</Relationships>")


def workbook_cell(name, value):
    if isinstance(value, str):
        return f'<c r="{name}" t="inlineStr"><is><t>{value}</t></is></c>'
    number, style = value if isinstance(value, tuple) else (value, 0)
    return f'<c r="{name}" s="{style}"><v>{number}</v></c>'


PUBLISHED = {  # seconds, km, top km/h
    "hwfet": (765, 16.51, 96.4),
    "nedc": (1180, 11.01, 120.0),
    "udds": (1369, 11.99, 91.25),
    "us06": (600, 12.89, 129.2),
    "wltc_3b": (1800, 23.27, 131.3),
}


@pytest.mark.parametrize("name", builtin_cycles())
def test_builtin_cycles_have_their_published_figures(name, tmp_path):
    cycle = load_cycle(name.upper(), tmp_path)
    speed = cycle.columns["speed"]
    figures = cycle.time[-1], np.trapezoid(speed, cycle.time) / 1000, speed.max() * 3.6
    assert figures == pytest.approx(PUBLISHED[name], rel=5e-4)
    assert cycle.name == name
    assert not cycle.columns["grade"].any()


def test_a_builtin_cycle_needs_no_workbook_reader():
    script = (
        "import sys; from fmu_env.task.cycles import load_cycle; load_cycle('udds', '.');"
        "sys.exit('python_calamine' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("name", "nearest"), [("hwfte", "hwfet"), ("trips/mondy.csv", "trips/monday.csv")])
def test_the_nearest_name_is_suggested(name, nearest, tmp_path):
    (tmp_path / "trips").mkdir()
    (tmp_path / "trips/monday.csv").touch()
    with pytest.raises(TaskError, match=f"Did you mean '{nearest}'"):
        load_cycle(name, tmp_path)


LAYOUTS = {
    "plain": "time_s,speed_kmh\n0,0\n1,4.5\n3,36\n",
    "byte-order mark and CRLF": "\ufeffTime [s],Speed [km/h]\r\n0,0\r\n1,4.5\r\n3,36",
    "semicolons": "Zeit (s);Geschwindigkeit (km/h)\n0,0;0,0\n1,0;4,5\n3,0;36,0\n",
    "quoted decimal commas": '"time","speed (km/h)"\n"0","0"\n"1","4,5"\n"3","36"\n',
    "titles": "Trip 7, north\nDate,Monday\nVersion,3\nTime,10:00\n\ntime,speed kph\n0,0\n1,4.5\n3,36\n",
    "title right above": "Date,Monday\ntime,speed kph\n0,0\n1,4.5\n3,36\n",
    "units row": "Time\tVehicle Speed\ns\tkm/h\n0\t0\n1\t4.5\n3\t36\n",
    "units row with gaps": "time;speed;n\n;[km/h];1/min\n0;0;1\n1;4,5;1\n3;36;1\n",
    "blanks and a footer": "time,v (km/h)\n\n0,0\n,\n# paused\n1,4.5\n3,36\nTotal,40.5\nMade by a, b, c\n",
    "aligned": "# time [s]  speed [km/h]\n   0    0.0\n   1    4.5\n   3   36.0\n",
    "bars": "t|kmh\n0|0\n1|4.5\n3|36\n",
    "index column": ",speed_km_h,time\n0,0,0\n1,4.5,1\n2,36,3\n",
    "header on two lines": '"Time\n(s)","Speed\n(km/h)"\n0,0\n1,4.5\n3,36\n',
    "camel case": "cycSecs,cycMps\n0,0\n1,1.25\n3,10\n",
    "two units": "time,speed (m/s),speed (mph)\n0,0,0\n1,1.25,2.8\n3,10,22.4\n",
    "other speeds": "time,GPS speed (mph),speed (m/s),engine speed,V\n0,1,0,9,9\n1,1,1.25,9,9\n3,1,10,9,9\n",
    "temperatures": "T,T1,elapsed time,speed (m/s)\n20,1,0,0\n21,1,1,1.25\n22,1,3,10\n",
    "two clocks": "timestamp,elapsed (x),time_s,mps\n9:00:00,0,0,0\n9:00:00,0,1,1.25\n9:00:02,0,3,10\n",
    "date beside time": "Date,UTC time,mps\n31.12.2023,23:59:59,0\n"
    "01.01.2024,0:00:00,1.25\n01.01.2024,0:00:02,10\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_trip(layout, load):
    cycle = load(LAYOUTS[layout])
    assert cycle.time.tolist() == [0, 1, 3]
    assert_allclose(cycle.columns["speed"], [0, 1.25, 10])


@pytest.mark.parametrize(
    "header",
    [
        "Test Time, secs Target Speed, mph",
        '"Test Time, secs Target Speed, mph"\t',
        "Test Time, secs\tTarget Speed, mph",
    ],
)
def test_epa_text(header, load):
    cycle = load(f"MINE.TXT\tA Driving Schedule\r\n{header}\r\n0\t0\r\n1\t12.5")
    assert_allclose(cycle.columns["speed"], [0, 12.5 * 0.44704])


@pytest.mark.parametrize(
    ("heading", "cells", "seconds"),
    [
        ("time (ms)", ["500", "600"], 0.1),
        ("time_min", ["0", "1.5"], 90),
        ("time", ["1711029909.1", "1711029909.2"], 0.1),
        ("time", ["999,5", "1.000"], 0.5),
        ("time", ["999.5", "1,000.5"], 1),
        ("time", ["999", "1 000"], 1),
        ("time (days)", ["45372.5", "45372.75"], 21600),
        ("time", ["9:59:59,5", "10:00:01"], 1.5),
        ("time", ["11:59:59 AM", "12:00:01 PM"], 2),
        ("time", ["00:59.9", "01:00.1"], 0.2),
        ("time (mm:ss)", ["00:59", "01:01"], 2),
        ("time (hh:mm)", ["00:59", "01:01"], 120),
        ("timestamp", ["2024-03-21T23:59:59.9Z", "2024-03-22T00:00:00.1Z"], 0.2),
        ("timestamp", ["2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00"], 1),
        ("timestamp", ["2024-03-31 10:00:00-03:30", "2024-03-31 13:30:05+00:00"], 5),
        ("timestamp", ["01/02/2024 10:00:00", "01/02/2024 10:00:07"], 7),
        ("timestamp", ["12/02/2024 23:59", "13/02/2024 00:01"], 120),
        ("timestamp", ["Mar 21, 2024 9:00:00 PM", "Mar 22, 2024 9:00:00 AM"], 43200),
        ("date", ["2024-02-28", "2024-03-01"], 172800),
    ],
)
def test_times(heading, cells, seconds, load):
    assert load(f"{heading};mps\n{cells[0]};0\n{cells[1]};1\n").time.tolist() == [0, seconds]


@pytest.mark.parametrize(
    ("heading", "cell", "grade"),
    [
        ("grade", "0", 0),
        ("Grade (%)", "5", 0.05),
        ("grade_pct", "0.2", 0.002),
        ("grade", "2.5%", 0.025),
        ("grade (%)", "2.5 %", 0.025),
        ("Slope [°]", "45", 1),
        ("slope_rad", "0.1", np.tan(0.1)),
        ("grade (fraction)", "0.6", 0.6),
    ],
)
def test_grades(heading, cell, grade, load):
    assert load(f"time,mps,{heading}\n0,0,{cell}\n1,0,{cell}\n").columns["grade"] == pytest.approx(grade)


@pytest.mark.parametrize(
    "header",
    [
        "TIME_S,MPS,GRADE",
        "cycSecs,cycMps,cycGrade",
        "CYCSECS,CYCMPS,CYCGRADE",
        "cycsecs,cycmps,cycgrade",
        "time_seconds,speed_meters_per_second,grade",
        "time,kmh,grade [-]",
    ],
)
def test_fastsims_grades_and_dimensionless_ones_are_rise_over_run(header, load):
    assert load(f"{header}\n0,0,-0.05\n1,0,0.02\n").columns["grade"].tolist() == [-0.05, 0.02]


def test_speed_unit_serves_only_a_header_without_one(load):
    assert load("time,speed\n0,0\n1,36\n", "km/h").columns["speed"][1] == pytest.approx(10)
    assert load("time,speed (m/s)\n0,0\n1,36\n", "km/h").columns["speed"][1] == 36
    with pytest.raises(TaskError, match="furlongs"):
        load("time,speed\n0,0\n1,36\n", "furlongs")


def test_other_columns_keep_their_values_under_safe_names(load):
    header = "time,Payload (kg),Wind speed (km/h),Speed (rpm),P (kW),P (hp),class,2nd gear,on,Driver,gap"
    cycle = load(f"{header}\n0,1,2,3,4,5,6,7,TRUE,Ann,1\n1,1,2,3,4,5,6,7,false,Ann,\n")
    assert {name: values[0] for name, values in cycle.columns.items()} == {
        **{"payload": 1, "wind_speed": 2, "speed_rpm": 3, "p_kw": 4, "p_hp": 5},
        **{"column_class": 6, "column_2nd_gear": 7, "on": 1},
    }
    assert list(cycle.skipped) == ["driver", "gap"]
    assert "line 3: the empty cell under 'gap'" in cycle.skipped["gap"]


def test_a_grade_needs_no_speed(load):
    assert list(load("time,grade (%)\n0,1\n1,2\n").columns) == ["grade"]


def test_other_columns_settle_a_doubtful_decimal_mark(load):
    assert load("time;mps;m\n0;0,5;1.250\n1;1,250;1.250\n").columns["m"][0] == 1250
    assert load("time;mps;m\n0;0.5;1.250\n1;1.250;1.250\n").columns["m"][0] == 1.25


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,speed\n0,0\n1,1\n", r"no unit.*speed \(km/h\).*speed_unit = \"km/h\" under \[scenario\]"),
        ("time,speed (parsec)\n0,0\n1,1\n", "unit of 'speed .parsec.' is not clear"),
        ("time,speed_mph (km/h)\n0,0\n1,1\n", "is not clear"),
        ("time,target speed (mph),actual speed (mph)\n0,0,0\n1,1,2\n", "could each be the speed"),
        ("time,kmh,grade\n0,0,0.1\n1,0,0.3\n", r"line 3: '0.3' under 'grade' has no unit.*grade \(%\)"),
        ("time_s,mps,grade\n0,0,0.1\n1,0,-4\n", "line 3: '-4' under 'grade' has no unit"),
        ("Title\n\ntime,mps\n0,0\n1,n/a\n2,0\n", "line 5: 'n/a' under 'mps' is not a number"),
        ("time,mps\n0,0\n1,nan\n", "line 3: 'nan'"),
        ("time,mps\n0,0\n1\n2,0\n", "line 3: the empty cell"),
        ("time,mps\n?,0\n1,0\n", r"line 2: '\?' under 'time' is not a number"),
        ("time,mps\n0,0\n#REF!,0\n2,0\n", "line 3: '#REF!'"),
        ("time,mps\n0,0\n1,0\n1,0\n", "line 4: '1' under 'time' is not later than '1'"),
        ("time,mps\n0,0\n1,4,5\n", "line 3: '1,4,5' has 3 cells"),
        ('time,mps,note\n0,0,\n1,0,"ajar\n2,0,\n', "line 3: a quotation mark is not closed"),
        ("time;mps\n0;0\n1;1,250\n", "line 3: '1,250'.*thousands"),
        ("time;mps\n0;0,5\n1;1.5\n", "line 3: '1.5'"),
        ("time,mps\n10:00,0\n10:01,0\n", "line 2: '10:00'.*hh:mm or mm:ss"),
        ("time,mps\n01/02/2024 23:59,0\n02/02/2024 00:01,0\n", "line 3.*day or the month first"),
        ("time,mps\n1711029909100,0\n1711029909200,0\n", "too large for seconds"),
        ("time,mps\n45372.5,0\n45372.50001,0\n", "spreadsheet's date"),
        ("time,a b,a_b\n0,0,0\n1,0,0\n", "two columns would be called 'a_b'"),
        ("time,note\n0,a\n1,b\n", "line 2: 'a' under 'note'"),
        ("time,mps\n0,0\n", "at least two rows"),
        ("0,0\n1,1\n", "row of column names"),
        ("", "found no table"),
    ],
)
def test_doubt_is_an_error_that_names_the_place(text, message, load):
    with pytest.raises(TaskError, match=f"trip.csv.*{message}"):
        load(text)


@pytest.mark.parametrize(
    "times",
    [
        [0, 1.5],
        [(45372, 1), (45372 + 1.5 / 86400, 1)],
        [(1, 2), (1 + 1.5 / 86400, 2)],
        [(0.5, 1), (0.5 + 1.5 / 86400, 1)],
    ],
)
def test_workbook(times, tmp_path):
    trip = {"A1": "Monday", "B3": "Time", "C3": "Speed (m/s)", "B4": times[0], "C4": 1.234}
    trip |= {"B5": times[1], "C5": 2, "E5": "a note"}
    write_workbook(tmp_path / "trip.xlsx", {"Notes": {"A1": "None"}, "Empty": {}, "Trip": trip})
    cycle = load_cycle("trip.xlsx", tmp_path)
    assert cycle.time.tolist() == [0, 1.5]
    assert cycle.columns["speed"].tolist() == [1.234, 2]


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("Grade (%)", (0.01234, 3)),
        ("Grade (%)", (0.01234, 4)),
        ("Grade (%)", (1.234, 5)),
        ("Grade (%)", 1.234),
        ("Grade (fraction)", (0.01234, 3)),
        ("Grade", (0.01234, 3)),
    ],
)
def test_a_workbook_is_read_as_it_shows_its_percentages(heading, cell, tmp_path):
    trip = {"B2": "time", "C2": heading, "D2": "Pedal (%)", "B3": 0, "C3": cell, "D3": (0.07, 3)}
    trip |= {"B4": 1, "C4": cell, "D4": (1, 3)}
    write_workbook(tmp_path / "trip.xlsx", {"Notes": {"B4": (1, 3)}, "Trip": trip})
    cycle = load_cycle("trip.xlsx", tmp_path)
    assert cycle.time.tolist() == [0, 1] and cycle.columns["pedal"].tolist() == [7, 100]
    assert cycle.columns["grade"] == pytest.approx(0.01234)


def test_bad_workbooks(tmp_path):
    trip = {"A1": "time", "B1": "mps", "A2": 0, "B2": 0, "A3": 1, "B3": 1}
    for sheets, message in [
        ({"Out": trip, "Back": trip}, "sheets Out, Back each hold a cycle"),
        ({"Out": trip | {"B3": "fast"}}, "sheet 'Out', line 3: 'fast'"),
        ({"Out": trip | {"C1": "grade (%)", "C2": 2, "C3": (0.02, 3)}}, "line 3: '2.0%'"),
        ({"Out": trip | {"XFD1048576": 1}}, "1,048,576 rows by 16,384 columns"),
    ]:
        write_workbook(tmp_path / "trip.xlsx", sheets)
        with pytest.raises(TaskError, match=message):
            load_cycle("trip.xlsx", tmp_path)
    (tmp_path / "trip.xlsx").write_text("time,mps")
    with pytest.raises(TaskError, match="cannot be read as an xlsx"):
        load_cycle("trip.xlsx", tmp_path)


@pytest.mark.parametrize(
    "header", ["speed (mph),grade (deg),GPS speed (mph),Höhe", "v (V),T (K),date,T1", "grade (%),a,b,c"]
)
def test_a_saved_cycle_loads_bit_for_bit(header, load, tmp_path):
    values = np.random.default_rng(0).uniform(0.1, 40, (50, 5)) * [1, 1, 1, 1e-9, 1e20]
    values[:, 0] = values[:, 0].cumsum()
    cycle = load(f"time (min),{header}\n" + "\n".join(",".join(map(str, row)) for row in values))
    save_cycle(cycle, tmp_path / "copy.csv")
    copy = load_cycle("copy.csv", tmp_path)
    assert len(cycle.columns) == 4
    assert copy.time.tobytes() == cycle.time.tobytes()
    assert {k: v.tobytes() for k, v in copy.columns.items()} == {
        k: v.tobytes() for k, v in cycle.columns.items()
    }


@pytest.mark.parametrize(("module", "limit"), [(files, "MAX_ROWS"), (rows, "MAX_BYTES")])
def test_limits(module, limit, load, monkeypatch):
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(TaskError, match="limit"):
        load(LAYOUTS["plain"])


def hill_task(folder, header, value, expression="cycle.grade"):
    (folder / "trip.csv").write_text(f"{header}\n0,0,{value}\n1,36,{value}\n2,36,{value}\n", encoding="utf-8")
    body = f"[scenario]\ncycle = 'trip.csv'\n[observations]\nseen = '{expression}'"
    return write_task(folder, plant("lag"), body)


@pytest.mark.parametrize(
    ("header", "value", "grade"),
    [
        ("<t>,<v>,<grad>", 4, 0.04),
        ("time (s),speed (km/h),Inclination (%)", 4, 0.04),
        ("Tiempo (s),Velocidad (km/h),Pendiente (%)", 4, 0.04),
        ("time (s),speed (km/h),Throttle (%)", 4, 0),
        ("time (s),speed (km/h),gear", 4, 0),
        ("time (s),speed (km/h),Nachylenie (%)", 0, 0),
    ],
)
def test_a_task_gets_the_files_grade_or_zero_if_it_has_none(tmp_path, header, value, grade):
    with fmu_env.make(hill_task(tmp_path, header, value)) as env:
        assert env.reset()[0] == pytest.approx([grade])


@pytest.mark.parametrize("name", ["Nachylenie (%)", "Altitude (m)", "road_pitch", "inclination"])
def test_a_column_that_might_be_the_grade_is_named_to_a_task_that_needs_one(tmp_path, name):
    header = f"time (s),speed (km/h),{name}"
    with pytest.raises(TaskError, match=rf"{re.escape(name)}.*'grade \(%\)'"):
        fmu_env.make(hill_task(tmp_path, header, 4))
    fmu_env.make(hill_task(tmp_path, header, 4, "cycle.speed")).close()
