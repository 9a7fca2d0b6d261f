"""Random loads with `evolve`, held against exact fractions in Python."""

import random
from fractions import Fraction

import duckdb
import pytest

# Each type with values that it holds exactly, as their shortest text.
VALUES = {
    "TINYINT": ["-5", "7", "127"],
    "UINTEGER": ["0", "4000000000"],
    "BIGINT": ["3", "-5000000000", "9007199254740993"],
    "UBIGINT": ["4", "18446744073709551615"],
    "DECIMAL(4,1)": ["70.1", "-0.5", "2"],
    "DECIMAL(20,6)": ["0.000001", "12345678901234.5"],
    "FLOAT": ["0.5", "-2.25", "8"],
    "DOUBLE": ["0.1", "6", "1e-7", "123456789.125"],
}


def exact(rows):
    return {key: [None if value is None else Fraction(value) for value in values] for key, *values in rows}


@pytest.mark.any_cli
@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["duckdb", "parquet", "sqlite", "postgres"])))
def test_no_value_changes_and_filters_find_every_row(new_catalog, seed, kind):
    rng, model, columns, widened = random.Random(seed), {}, set(), 0
    with new_catalog(kind).connect() as lake:
        for step in range(8):
            mode = rng.choice(["append", "upsert", "upsert", "sync"]) if step else "sync"
            types = {name: rng.choice(list(VALUES)) for name in rng.sample("abcd", 3)}
            keys = range(100 * step, 100 * step + 2) if mode == "append" else rng.sample(range(20), rng.choice([3, 14]))
            rows = {key: {name: rng.choice(VALUES[of]) for name, of in types.items()} for key in keys}
            cells = [[str(key), *(f"'{row[name]}'::{types[name]}" for name in types)] for key, row in rows.items()]
            values = ", ".join(f"({', '.join(row)})" for row in cells)
            data = f"FROM (VALUES {values}) v(id, {', '.join(types)})"
            try:
                [(notes,)] = lake.execute(
                    f"SELECT notes FROM db_write($${data}$$, 't', mode := '{mode}', key := 'id', evolve := true)"
                ).fetchall()
            except duckdb.Error as error:
                assert "cannot hold unchanged" in str(error) or "would change its stored value" in str(error)
            else:
                widened += sum("widened" in note for note in notes)
                columns = set(types) if mode == "sync" else columns | set(types)
                model = rows if mode == "sync" else model | {key: model.get(key, {}) | row for key, row in rows.items()}
            names = sorted(columns)
            stored = lake.execute(f"SELECT id, {', '.join(f'{name}::VARCHAR' for name in names)} FROM t").fetchall()
            assert exact(stored) == exact((key, *map(row.get, names)) for key, row in model.items())
            for at, name in enumerate(names, 1):
                held = [row[at] for row in stored if row[at] is not None]
                for value in {min(held, key=Fraction), max(held, key=Fraction)}:
                    found = lake.execute(f"SELECT count(*) FROM t WHERE {name} = '{value}'").fetchall()
                    assert found == [(held.count(value),)]
        findings = lake.execute("FROM check_history('t', deep := true)").fetchall()
        assert widened and {finding[2] for finding in findings} == {"missing_author"}
