"""Every check runs on SQLite, and on a PostgreSQL server that the tests start for themselves."""

import datetime
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from prudent import read_table, write_table
from prudent.errors import PrudentWarning, TableError
from prudent.tables import Source
from prudent.tables.atomic import refuse_overwriting
from prudent.tables.databases import spool
from prudent.tables.writing import appending

PASSWORD = "pa55-of-the-test"


@pytest.fixture(scope="module")
def server():
    """The folder of a server's socket. It listens on no port."""
    pytest.importorskip("adbc_driver_postgresql")
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        pytest.skip("needs PostgreSQL's server")
    programs = Path(found[0]).resolve().parent
    with tempfile.TemporaryDirectory(prefix="pg") as folder:
        user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "shop", "-A", "password", "--pwfile=password", "-E", "UTF8", "-N")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-k {folder} -h '' -F")
        yield folder
        run("pg_ctl", "stop", "-m", "immediate")


class Shop:
    def __init__(self, address, connect):
        self.address, self.connect = address, connect

    def __truediv__(self, table):
        return f"{self.address}#{table}"

    def run(self, *statements):
        with closing(self.connect()) as connection, closing(connection.cursor()) as cursor:
            for statement in statements:
                cursor.execute(statement)
            rows = cursor.fetchall() if statement.startswith("SELECT") else None
            connection.commit()
        return rows


@pytest.fixture
def postgres(server, monkeypatch):
    from adbc_driver_postgresql import dbapi

    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    address = f"postgresql://shop@/postgres?host={server}"
    shop = Shop(address, lambda: dbapi.connect(address))
    shop.run("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return shop


@pytest.fixture
def sqlite(tmp_path):
    path = tmp_path / "my shop.sqlite"
    return Shop(str(path), lambda: sqlite3.connect(path))


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def shop(request):
    shop = request.getfixturevalue(request.param)
    shop.run(
        "CREATE TABLE orders (id integer, day date, spend numeric, zip text)",
        "INSERT INTO orders VALUES (1, '2024-01-31', 2.5, '007'), (2, NULL, 3, '012')",
        "CREATE TABLE other (id integer)",
    )
    return shop


def test_a_table_and_a_query_are_read_with_their_types(shop):
    table = read_table(shop / "Orders")
    assert table["spend"].tolist() == [2.5, 3]
    assert table["zip"].tolist() == ["007", "012"]
    assert table["day"].tolist() == [pd.Timestamp("2024-01-31"), pd.NaT]
    asked = read_table(shop.address, query="SELECT id FROM orders WHERE spend > 2.7 -- large")
    assert asked.to_dict("list") == {"id": [2]}


def test_a_table_that_is_not_named_or_not_there_gets_the_choices(shop):
    with pytest.raises(TableError, match=r"Name a table.*'orders', 'other'"):
        read_table(shop.address)
    with pytest.raises(TableError, match="Did you mean 'orders'"):
        read_table(shop / "order")


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders RETURNING id",
        "SELECT 1) AS a; DELETE FROM orders; SELECT * FROM (SELECT 1",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
    ],
)
def test_reading_never_writes(shop, query):
    with pytest.raises(TableError, match="Cannot read"):
        read_table(shop.address, query=query)
    assert shop.run("SELECT count(*) FROM orders") == [(2,)]


def test_awkward_names_and_values_come_back(shop):
    frame = pd.DataFrame(
        {
            'a "b"; --': ["'); DROP TABLE orders; --", "=A1"],
            "select": [1.5, 2.0],
            "when": pd.to_datetime(["2024-01-31 10:30", "2024-02-01 00:00"]).as_unit("us"),
            "n?": [2**40, 3],
        }
    )
    write_table(frame, shop / 'out "1"; x')
    assert read_table(shop / 'out "1"; x').to_dict("list") == frame.to_dict("list")


def test_only_its_own_tables_are_replaced(shop):
    with pytest.raises(TableError, match="prudent did not write"):
        write_table({"a": [1]}, shop / "orders")
    for table in ({"a": [1, 2]}, {"b": ["x"]}):
        write_table(table, shop / "out")
    shop.run("CREATE VIEW seen AS SELECT b FROM out")
    write_table({"b": ["y"]}, shop / "out")
    assert shop.run("SELECT * FROM seen") == [("y",)]
    shop.run("DROP VIEW seen", "DROP TABLE out", "CREATE TABLE out (b text)")
    with pytest.raises(TableError, match="prudent did not write"):
        write_table({"b": ["z"]}, shop / "out")


def test_results_go_into_the_database_being_read(shop):
    source = Source(shop / "orders")
    source.batch_rows = 1
    with appending(source, shop / "decided") as writer:
        for cells in source.chunks():
            writer.write(cells, pd.DataFrame({"action": ["call"], "ID": [0.5]}))
    rows = shop.run('SELECT zip, spend * 2, action, "prudent_ID" FROM decided ORDER BY id')
    assert rows == [("007", 5, "call", 0.5), ("012", 6, "call", 0.5)]
    with pytest.raises(TableError, match="also an input"):
        appending(Source(shop / "decided"), shop / "decided").__enter__()


def test_every_pass_sees_the_same_rows(shop):
    source = Source(shop / "orders")
    shop.run("DELETE FROM orders")
    assert len(source.read().frame) == 2


def after_the_first_batch(monkeypatch, happen):
    batches = spool.Spool.batches

    def interrupted(self):
        for batch in batches(self):
            yield batch
            happen()
            yield batch

    monkeypatch.setattr(spool.Spool, "batches", interrupted)


def test_an_interrupted_write_leaves_the_earlier_table(shop, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    write_table({"a": [1]}, shop / "out")
    after_the_first_batch(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_table({"b": [2]}, shop / "out")
    assert shop.run("SELECT a FROM out") == [(1,)]


@pytest.mark.slow
def test_a_dropped_connection_leaves_the_earlier_table(postgres, monkeypatch):
    drop = """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
        WHERE usename = 'shop' AND backend_type = 'client backend' AND pid != pg_backend_pid()"""
    write_table({"a": [1]}, postgres / "out")
    after_the_first_batch(monkeypatch, lambda: postgres.run(drop))
    with pytest.raises(TableError, match="Nothing is half written"):
        write_table({"a": [2]}, postgres / "out")
    assert postgres.run("SELECT a FROM out") == [(1,)]


@pytest.mark.slow
def test_the_servers_own_types_and_schemas(postgres):
    key = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    postgres.run(
        "CREATE SCHEMA IF NOT EXISTS crm",
        "CREATE TYPE tier AS ENUM ('gold')",
        f"CREATE TABLE crm.kinds AS SELECT '{key}'::uuid AS key, 'gold'::tier AS tier, true AS yes,"
        " 12345678901234567890::numeric AS long, '2024-01-31 10:00+02'::timestamptz AS at",
    )
    row = read_table(postgres / "crm.kinds").iloc[0].tolist()
    assert row == [key, "gold", True, "12345678901234567890", datetime.datetime(2024, 1, 31, 8)]
    write_table({"a": [1]}, postgres / "crm.out")
    assert postgres.run("SELECT a FROM crm.out") == [(1,)]


@pytest.mark.slow
def test_money_intervals_and_infinite_dates_are_read_as_what_they_mean(postgres):
    postgres.run(
        "CREATE TABLE fares AS SELECT 1234.5::money AS fare, '36 hours'::interval AS trip,"
        " ends::date FROM (VALUES ('infinity'), ('2024-01-31')) given(ends)"
    )
    with pytest.warns(PrudentWarning, match="durations"):
        fares = read_table(postgres / "fares")
    assert fares.iloc[1].tolist() == [1234.5, 1.5, datetime.datetime(2024, 1, 31)]
    assert fares["ends"].isna().tolist() == [True, False]


@pytest.mark.slow
def test_a_wrong_password_is_not_repeated(postgres, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "mistyped-secret")
    with pytest.raises(TableError, match="authentication failed") as raised:
        read_table(postgres / "orders")
    assert "mistyped-secret" not in str(raised.value)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:s3c#r/et@/shop?host={}#orders",
        "postgres:///shop?host={}&password=s3c#orders",
        "mysql://me:s3c@/shop?host={}",
    ],
)
def test_an_address_with_a_password_is_refused_and_not_repeated(address, tmp_path):
    for use in (read_table, lambda place: write_table({"a": [1]}, place)):
        with pytest.raises(TableError, match=r"PGPASSWORD|cannot open a mysql") as raised:
            use(address.format(tmp_path))
        assert "s3c" not in str(raised.value)


def test_cells_of_several_types_in_sqlite_lose_nothing(sqlite, monkeypatch):
    sqlite.run("CREATE TABLE t (a, b)", "INSERT INTO t VALUES (1, NULL), (2.5, 7), (3, 'x')")
    monkeypatch.setattr("prudent.tables.databases.sqlite.batch_rows", lambda columns: 1)
    cells = Source(sqlite.address).read().cells
    assert cells["a"].tolist() == [1, 2.5, 3]
    assert cells["b"].tolist()[1:] == ["7", "x"]


def test_a_database_is_not_made_by_reading_nor_replaced_by_a_file(sqlite):
    with pytest.raises(TableError, match="There is no file"):
        read_table(sqlite / "orders")
    assert not Path(sqlite.address).exists()
    write_table({"a": [1]}, sqlite / "orders")
    with pytest.raises(TableError, match="Name the table"):
        write_table({"a": [1]}, sqlite.address)
    with pytest.raises(ValueError, match="also an input"):
        refuse_overwriting(sqlite.address, sqlite / "orders")


def test_a_file_may_have_the_mark_in_its_name(tmp_path):
    write_table({"a": [1]}, tmp_path / "run#1.csv")
    assert read_table(tmp_path / "run#1.csv")["a"].tolist() == [1]


def test_reading_keeps_this_processs_locks(sqlite):
    sqlite.run("CREATE TABLE t (a)", "INSERT INTO t VALUES (1)")
    take = f"import sqlite3; sqlite3.connect({sqlite.address!r}, 0).execute('BEGIN IMMEDIATE')"
    with closing(sqlite.connect()) as holder:
        holder.execute("BEGIN IMMEDIATE")
        read_table(sqlite.address)
        other = subprocess.run([sys.executable, "-c", take], capture_output=True, text=True)
    assert "database is locked" in other.stderr
