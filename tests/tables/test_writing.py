import datetime
import errno
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from python_calamine import CalamineWorkbook

from prudent import read_table, write_table
from prudent.errors import PrudentError, PrudentWarning, TableError
from prudent.tables import Source
from prudent.tables.atomic import replacing
from prudent.tables.writing import appending


def append(path, output, batch_rows=100, verbatim=False, **results):
    source = Source(path)
    source.batch_rows = batch_rows
    with appending(source, output, verbatim=verbatim) as writer:
        for batch in source.batches(only=[]):
            writer.write(batch.cells, pd.DataFrame(results, index=batch.frame.index))


@pytest.mark.parametrize("ending", ["csv", "tsv", "csv.gz", "jsonl", "parquet", "xlsx"])
def test_every_format_reads_back(tmp_path, ending):
    frame = pd.DataFrame(
        {
            "number": [0.25, np.nan, -1e-30],
            "whole": [1, -2, 3],
            "code": ["007", 'a,"b"', "<r>é</r>"],
            "flag": [True, False, True],
            "moment": pd.to_datetime(["2024-02-01 10:30", "2024-02-02 00:00", None]).as_unit("us"),
        }
    )
    write_table(frame, tmp_path / f"out.{ending}")
    assert_frame_equal(read_table(tmp_path / f"out.{ending}"), frame)


def test_cells_come_back_as_typed_in_the_same_dialect(saved, tmp_path):
    lines = [" id ;Amount;status;P", '007;1.000,50 €;-1,5;"a;b"', '1E5; 12 ;NA;"say ""hi"""']
    append(saved("\n".join(lines)), tmp_path / "out.csv", status="ok", p=0.25)
    assert (tmp_path / "out.csv").read_text(encoding="utf-8").splitlines() == [
        f"{lines[0]};prudent_status;p",
        f"{lines[1]};ok;0,25",
        f"{lines[2]};ok;0,25",
    ]


def test_standard_output(saved, capsys):
    append(saved("a\tb\n1.50\tx\n"), None, p=0.25)
    assert capsys.readouterr().out == "a\tb\tp\n1.50\tx\t0.25\n"


def test_typed_formats_hold_numbers_only_where_nothing_is_lost(saved, tmp_path):
    path = saved("late,code,word,n\n" + "1,7,1,NA\n" * 30 + "2.5,007,x,3\n")
    append(path, tmp_path / "out.parquet", batch_rows=4, p=0.5)
    found = pd.read_parquet(tmp_path / "out.parquet")
    assert found.iloc[-1].tolist() == [2.5, "007", "x", 3, 0.5]
    assert found.iloc[0].tolist()[:3] == [1, "7", "1"]


def test_labels_of_two_types_may_first_meet_in_a_later_batch(saved, tmp_path):
    source = Source(saved("a,b\n1,2\n"))
    with appending(source, tmp_path / "out.parquet") as writer:
        for action in (1, "reject"):
            writer.write(source.read().cells, pd.DataFrame({"action": [action]}, dtype=object))
    assert pd.read_parquet(tmp_path / "out.parquet")["action"].tolist() == ["1", "reject"]


def test_formulas_stay_text(saved, tmp_path):
    path = saved("=a,b\n=1+1,-5\n@x,+1.5e3\n-2+3,-$4\n")
    with pytest.warns(PrudentWarning, match="4 cells.*--verbatim"):
        append(path, tmp_path / "out.csv", p=-1)
    guarded = "'=a,b,p\n'=1+1,-5,-1\n'@x,+1.5e3,-1\n'-2+3,-$4,-1\n"
    assert (tmp_path / "out.csv").read_text() == guarded
    append(path, tmp_path / "out.csv", verbatim=True, p=-1)
    assert (tmp_path / "out.csv").read_text() == guarded.replace("'", "")
    append(path, tmp_path / "out.xlsx", p=-1)
    book = CalamineWorkbook.from_path(tmp_path / "out.xlsx")
    rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=a", "=1+1", "@x", "-2+3"]


def test_the_input_is_never_overwritten(saved, tmp_path):
    path = saved("a,b\n1,2\n")
    (tmp_path / "link.csv").symlink_to(path)
    for output in (path, tmp_path / "link.csv"):
        with pytest.raises(PrudentError, match="also an input"):
            append(path, output, p=1)
    write_table({"a": [1]}, tmp_path / "part.parquet")
    with pytest.raises(PrudentError, match="input folder"):
        append(tmp_path, tmp_path / "out.parquet", p=1)
    assert path.read_text() == "a,b\n1,2\n"


@pytest.mark.parametrize("ending", ["csv", "parquet", "xlsx"])
@pytest.mark.parametrize(
    ("fault", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Full"), PrudentError)],
)
def test_a_failure_leaves_the_earlier_file_whole(saved, tmp_path, ending, fault, raised):
    source, earlier = Source(saved("a,b\n1,2\n")), saved("earlier", f"out.{ending}")

    def fail_midway():
        with appending(source, earlier) as writer:
            writer.write(source.read().cells, pd.DataFrame({"p": [1]}))
            raise fault

    with pytest.raises(raised):
        fail_midway()
    assert earlier.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"table.csv", earlier.name}


@pytest.mark.slow
def test_sudden_death_leaves_the_earlier_file_whole(saved):
    earlier = saved("earlier")
    code = (
        "import os, sys\nfrom prudent.tables.atomic import replacing\n"
        "with replacing(sys.argv[1]) as path:\n path.write_text('half'); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, earlier], check=False).returncode == 9
    assert earlier.read_text() == "earlier"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and pipes")
def test_replacing_keeps_permissions_and_spares_pipes(saved, tmp_path):
    private = saved("earlier")
    private.chmod(0o600)
    write_table({"a": [1]}, private)
    assert private.stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    with replacing(tmp_path / "pipe"):
        pass
    assert (tmp_path / "pipe").is_fifo()


def test_refusals(tmp_path):
    with pytest.raises(TableError, match="what format"):
        write_table({"a": [1]}, tmp_path / "out.xls")
    with pytest.raises(PrudentError, match="no folder"):
        write_table({"a": [1]}, tmp_path / "absent" / "out.csv")
    with pytest.raises(TableError, match="32,767"):
        write_table({"a": ["x" * 40_000]}, tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())


def test_cells_of_mixed_types_lose_nothing(tmp_path):
    day, moment = datetime.date(2024, 1, 2), datetime.datetime(2024, 1, 2, 3, 4)
    mixed = pd.DataFrame({"when": [day, moment], "what": [1.5, True], "big": [2**70, 1]})
    write_table(mixed, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines()[1:] == [
        f"2024-01-02 00:00:00,1.5,{2**70}",
        "2024-01-02 03:04:00,True,1",
    ]
