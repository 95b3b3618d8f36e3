import csv

import numpy as np
import pytest
from log_helpers import saved_again, write
from matplotlib.figure import Figure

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
    "Chinese title": ("实验结果\n" + LOG).encode("gbk"),
    "a cell of many numbers": LOG.replace("r,l,t", "r,l,t,all").replace("0.25", f'0.25,"{[1.5] * 30_000}"'),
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
    with (tmp_path / "log.csv").open(newline="", encoding="utf-8") as file:
        written = list(csv.DictReader(file))
    assert {name: [float(row[name]) for row in written] for name in COLUMNS} == COLUMNS


ROWS = [{"r": reward, "l": 10, "t": place + 0.126} for place, reward in enumerate([5, 3, 9, 1, 7])]


def written_log(path):
    """Five rows, and the mark after the third."""
    log = CsvLog(path, ["r", "l", "t"], 0, order="t", waiting=ROWS[:3])
    mark = log.mark
    log.waiting += ROWS[3:]
    log.flush()
    return log, mark


@pytest.mark.parametrize(
    ("edit", "returns"),
    [
        (lambda rows: rows[::-1], [5, 3, 9]),
        (sorted, [5, 3, 9]),
        (lambda rows: [row.replace(".126", ".13") for row in sorted(rows)], [5, 3, 9]),
        (lambda rows: rows[1:], [3, 9]),
        (lambda rows: [*rows, "# my remark"], [5, 3, 9]),
        (lambda rows: ["5,10,", *rows[1:], "# my remark"], [5, 3, 9]),
    ],
    ids=["reversed", "sorted", "rounded up", "a row lost", "a remark", "a time lost"],
)
def test_an_edited_log_keeps_just_the_rows_before_its_mark(edit, returns, tmp_path, capsys):
    _, mark = written_log(path := tmp_path / "log.csv")
    header, *rows = path.read_text().splitlines()
    write(path, "\n".join([header, *edit(rows), ""]))
    CsvLog(path, ["r", "l", "t"], order="t", **mark)
    assert columns(path)["r"] == returns
    assert ("has lost 1 of its 3 rows" if len(returns) < 3 else "was edited") in capsys.readouterr().err


def test_a_log_that_is_saved_again_while_its_run_trains(tmp_path):
    log, _ = written_log(path := tmp_path / "log.csv")
    write(path, saved_again("\n".join(",".join(row.split(",")[::-1]) for row in path.read_text().split()), ";", ","))
    log.waiting.append({"r": 2, "l": 10, "t": 9.5})
    log.flush()
    assert columns(path)["r"] == [5, 3, 9, 1, 7, 2]


def test_a_log_that_is_as_it_was_written_is_not_parsed(tmp_path, monkeypatch):
    _, mark = written_log(path := tmp_path / "log.csv")
    monkeypatch.setattr("tf1rl.run_folder.logs.csv_log.read_table", None)
    CsvLog(path, ["r", "l", "t"], order="t", **mark)
    assert columns(path)["r"] == [5, 3, 9]


def drawn(folder, monkeypatch):
    """The points of the dots, the mean and the evaluations."""
    lines = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: lines.extend(figure.axes[0].lines))
    curve.draw_curve(folder, "title")
    return [line.get_xydata() for line in lines]


def write_logs(folder, episodes, order=list):
    """Episode n ends at step 10 n and second n, with the return n."""
    numbers = order(range(1, episodes + 1))
    write(folder / "0.monitor.csv", "#{}\nr,l,t\n" + "".join(f"{n},10,{n}\n" for n in numbers))
    header = "time/total_timesteps,time/episodes,time/time_elapsed,rollout/ep_rew_mean,eval/mean_reward\n"
    write(folder / "progress.csv", header + "".join(f"{10 * n},{n},{n},{n},{'' if n % 7001 else n}\n" for n in numbers))


def test_the_curve_of_sorted_logs(tmp_path, monkeypatch):
    write_logs(tmp_path, 20, lambda numbers: sorted(numbers, key=str))
    assert [line.tolist() for line in drawn(tmp_path, monkeypatch)] == [[[10 * n, n] for n in range(1, 21)]] * 2


def test_the_curve_of_long_logs_is_drawn_from_a_sample_that_has_the_evaluations(tmp_path, monkeypatch):
    write_logs(tmp_path, 50_000)
    dots, means, evaluations = drawn(tmp_path, monkeypatch)
    for line in (dots, means):
        assert 900 < len(line) < 2100 and line[-1, 1] == 50_000
        np.testing.assert_allclose(line[:, 0], 10 * line[:, 1])
    assert evaluations[:, 1].tolist() == list(range(7001, 50_000, 7001))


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
