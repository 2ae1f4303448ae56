"""No answered decision is lost, whatever happens to the log's file."""

import shutil
import sqlite3
import subprocess
import sys
from collections import namedtuple
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

import prudent
from prudent import PrudentError
from prudent.server.log_file import check_local


def another_process_opens_and_closes(path):
    code = "import sqlite3, sys; d = sqlite3.connect(sys.argv[1]); "
    code += "d.execute('SELECT * FROM about').fetchall(); d.close()"
    subprocess.run([sys.executable, "-S", "-c", code, path], check=True)


def left_by_a_crash(path):
    """The decisions in the files as they are now, copied by another process."""
    folder = path.parent / "crashed"
    folder.mkdir()
    subprocess.run(["cp", *path.parent.glob(f"{path.name}*"), folder], check=True)
    with closing(sqlite3.connect(folder / path.name)) as database:
        return database.execute("SELECT count(*) FROM decisions").fetchone()[0]


@pytest.mark.parametrize("look", [prudent.read_table, lambda path: path.read_bytes()])
def test_looking_at_a_served_log_loses_nothing(look, service, free, rows, tmp_path):
    served = service(free, log=(path := tmp_path / "log"))
    served.decide(rows[:10])
    look(path)
    another_process_opens_and_closes(path)
    served.decide(rows[10:30])
    served.decide(rows[30:50])
    assert left_by_a_crash(path) == 50


def test_reading_a_served_log_keeps_its_locks(service, free, rows, tmp_path):
    service(free, log=(path := tmp_path / "log")).decide(rows[:10])
    prudent.read_table(path)
    another_process_opens_and_closes(path)
    assert (tmp_path / "log-wal").stat().st_size > 0


@pytest.mark.parametrize("before", [60, 25])
def test_a_moved_log_keeps_every_decision(before, service, free, rows, tmp_path):
    served = service(free, log=(path := tmp_path / "log"))
    served.decide(rows[:before])
    moved = path.rename(tmp_path / "moved")
    for row in rows[before:60]:
        served.decide([row])
    served.close()
    assert service(free, log=path).status()["decided"] == 0
    assert len(prudent.read_table(moved)) == 60


def test_a_stranded_journal_is_never_started_over(service, free, rows, tmp_path):
    service(free, log=(path := tmp_path / "log")).decide(rows[:60])
    folder = tmp_path / "stranded"
    folder.mkdir()
    subprocess.run(["cp", path, f"{path}-wal", folder], check=True)
    (folder / "log").rename(folder / "moved")
    with pytest.raises(PrudentError, match="log-wal belongs to a log that was moved"):
        service(free, log=folder / "log")
    (folder / "log-wal").rename(folder / "moved-wal")
    assert len(prudent.read_table(folder / "moved")) == 60


@pytest.mark.slow
def test_servers_that_start_together_on_a_new_log_take_turns(tmp_path):
    code = """if True:
        import sys
        from prudent.server.log import Log
        print(flush=True), input()
        for name in range(15):
            log = Log(f"{sys.argv[1]}/{name}", "y")
            for _ in range(5):
                with log.transaction(writing=True) as now:
                    now.add_decision(now.add_request(0, None, "", []), {}, {"action": "a"}, None)
            log.file.close()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    servers = [subprocess.Popen([sys.executable, "-c", code, tmp_path], **pipes) for _ in range(3)]
    for server in servers:
        server.stdout.readline()
    for server in servers:
        server.stdin.write(b"\n")
        server.stdin.flush()
    for server in servers:
        server.communicate(timeout=120)
    assert [server.returncode for server in servers] == [0, 0, 0]
    for name in range(15):
        with closing(sqlite3.connect(tmp_path / str(name))) as database:
            assert database.execute("SELECT count(*) FROM decisions").fetchone() == (15,)


def test_commits_are_synced_in_full(service, free, tmp_path):
    with service(free, log=tmp_path / "log").log.file.reading() as database:
        found = [
            database.execute(f"PRAGMA {s}").fetchone()[0] for s in ("synchronous", "fullfsync")
        ]
    assert found == [2, 1]


def test_health_fails_before_a_write_does(client, free, tmp_path, monkeypatch):
    served = client(free, log=tmp_path / "log")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(0))
    assert served.get("/health").status_code == 503


def test_a_windows_share_is_refused_by_name():
    with pytest.raises(PrudentError, match="network share"):
        check_local(PureWindowsPath(r"\\office\loans\log.sqlite"))
    for local in r"C:\loans\log.sqlite", r"\\?\C:\loans\log.sqlite":
        check_local(PureWindowsPath(local))
