import csv

import numpy as np
import pytest
from log_helpers import saved_again, write

import tf1rl
from tf1rl.run_folder.logs import curve
from tf1rl.run_folder.logs.csv_log import CsvLog
from tf1rl.run_folder.logs.tables import read_table

LOG = '#{"t_start": 1.5, "env_id": "A-v0"}\nr,l,t\n-1234.5,1000,0.25\n7.125,12,1.5\n0.0,2000000,30.75\n'
COLUMNS = {"r": [-1234.5, 7.125, 0], "l": [1000, 12, 2_000_000], "t": [0.25, 1.5, 30.75]}
FORMS = {
    "as written": LOG,
    "BOM and CRLF": "\ufeff" + saved_again(LOG, newline="\r\n"),
    "CR": saved_again(LOG, newline="\r"),
    "semicolons": saved_again(LOG, ";"),
    "decimal commas": saved_again(LOG, ";", ","),
    "quoted decimal commas": saved_again(LOG, ",", ","),
    "German": saved_again(LOG, ";", ",", "."),
    "French": saved_again(LOG, ";", ",", "\N{NARROW NO-BREAK SPACE}"),
    "Swiss": saved_again(LOG, ";", ".", "'"),
    "thousands commas": saved_again(LOG, thousands=","),
    "all quoted": saved_again(LOG, quoting=csv.QUOTE_ALL),
    "UTF-16 with tabs": saved_again(LOG, "\t", ",", ".").encode("utf-16"),
    "ANSI title": ("Résultats\n\n" + LOG).encode("cp1252"),
    "sep line": "sep=;\n" + saved_again(LOG, ";", ","),
    "empty rows": LOG.replace("\n", "\n,,\n\n"),
    "units row": LOG.replace("r,l,t\n", "r,l,t\npoints,steps,s\n"),
    "capitals and spaces": LOG.replace("r,l,t", "R, L, T").replace("5,1", "5, 1"),
    "a column of remarks": LOG.replace("r,l,t", "r,l,t,remark").replace("0.25", '0.25,"odd,\nsee 3"'),
    "half-written row": LOG + "19.5,1",
    "half-written quote": LOG + '19.5,1,"2',
    "zeros after a power cut": LOG + "\0" * 40,
    "rows added after a spreadsheet": saved_again(LOG[: LOG.index("7.125")], ";", ",") + LOG[LOG.index("7.125") :],
}


def columns(path):
    table = read_table(path, ["r"])
    return {name: table.numbers(name).tolist() for name in COLUMNS}


@pytest.mark.parametrize("form", FORMS)
def test_a_log_reads_the_same_however_it_was_saved(form, tmp_path):
    assert columns(write(tmp_path / "log.csv", FORMS[form])) == COLUMNS


@pytest.mark.parametrize("form", FORMS)
def test_a_log_goes_on_however_it_was_saved(form, tmp_path):
    log = CsvLog(write(tmp_path / "log.csv", FORMS[form]), ["r", "l", "t"], rows=2)
    log.waiting.append({"r": 0.0, "l": 2_000_000, "t": 30.75})
    log.flush()
    with (tmp_path / "log.csv").open(newline="") as file:
        written = list(csv.DictReader(file))
    assert {name: [float(row[name]) for row in written] for name in COLUMNS} == COLUMNS


def test_random_numbers_survive_every_spelling(tmp_path):
    rng = np.random.default_rng(0)
    for _ in range(20):
        values = [round(float(value), 3) for value in rng.normal(size=8) * 10.0 ** rng.integers(0, 8, 8)]
        text = "r,l,t\n" + "".join(f"{value},1,0.5\n" for value in values)
        for habits in [(";", ",", "."), (";", ",", " "), (",", ".", ","), ("\t", ",", ""), (";", ".", ",")]:
            assert columns(write(tmp_path / "log.csv", saved_again(text, *habits)))["r"] == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r;l;t\n1,234;5;6\n", "line 2: r is '1,234', and the file does not show whether"),
        ("r;l;t\n21.5;5;6\n123.456.789;5;7\n", "line 3: r is '123.456.789'"),
        ("r;l;t\n21. Mai;5;6\n", "line 2: r is '21. Mai', which is not a number"),
        ("r,l,t\n1,2,3\nTotal,2,3\n", "line 3: r is 'Total'"),
        ("r,l,t\n1,5,2,0,25\n", "line 2: the row has 5 cells"),
        ('r,l,t\n1,2,3\n"4,5,6\n7,8,9\n', "line 3: a quote is never closed"),
        ("1,2,3\n", "no header line with the column r"),
        ("r,t\n1,2\n", "no column l"),
    ],
)
def test_what_cannot_be_read_is_named(text, message, tmp_path):
    with pytest.raises(tf1rl.Error, match=message):
        columns(write(tmp_path / "log.csv", text))


def test_a_runs_own_curve_keeps_numbers_with_thousands_commas(tmp_path, capsys):
    write(tmp_path / "0.monitor.csv", LOG)
    curve.draw_curve(tmp_path, "title")
    expected = (tmp_path / "curve.png").read_bytes()
    write(tmp_path / "0.monitor.csv", FORMS["thousands commas"])
    curve.draw_curve(tmp_path, "title")
    assert (tmp_path / "curve.png").read_bytes() == expected
    write(tmp_path / "0.monitor.csv", LOG + "oops,1,2\n")
    curve.draw_curve(tmp_path, "title")
    assert "line 6: r is 'oops'" in capsys.readouterr().err
