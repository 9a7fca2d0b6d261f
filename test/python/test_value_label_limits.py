"""Value labels from damaged files, from very many, and from a real SAS catalog."""

import subprocess
import sys
from pathlib import Path

import duckdb
import pandas as pd
import pyreadstat
import pytest

from test_codebook_files import write_dta, write_sav
from test_labels_read import SHARED

pytestmark = pytest.mark.usefixtures("in_a_folder")

# Overwrites each word of the file in turn with a huge count, in a process that cannot take much more memory.
DAMAGE = """
import resource, sys
from pathlib import Path
import duckdb, harness

con, path = harness.connect(threads=1), Path(sys.argv[1])
whole, damaged, outcomes = path.read_bytes(), path.with_stem("damaged"), set()
con.execute(f"FROM file_labels('{path}')").fetchall()
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (512 << 20),) * 2)
for at in range(*map(int, sys.argv[2:])):
    damaged.write_bytes(whole[:at] + b"\\xf0\\xff\\xff\\x7f" + whole[at + 4 :])
    try:
        con.execute(f"FROM file_labels('{damaged}')").fetchall()
        outcomes.add("read")
    except duckdb.InvalidInputException as error:
        assert "internal error" not in str(error), (at, error)
        outcomes.add("error")
assert outcomes == {"read", "error"}, outcomes
"""


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_false_count_among_value_labels_takes_no_memory(ending):
    {"sav": write_sav, "dta": write_dta}[ending]()
    path = Path(f"in.{ending}").resolve()
    whole = path.read_bytes()
    places = (176, len(whole), 4) if ending == "sav" else (whole.index(b"<value_labels>"), len(whole) - 4, 1)
    command = [sys.executable, "-c", DAMAGE, path, *map(str, places)]
    subprocess.run(command, cwd=Path(__file__).parent, check=True)


def test_too_many_value_labels_are_refused_and_the_rows_still_load(lake):
    labels = {"x": dict.fromkeys(range(200001), "a")}
    pyreadstat.write_sav(pd.DataFrame({"x": [1.0]}), "in.sav", variable_value_labels=labels)
    with pytest.raises(duckdb.Error, match="limit of 200000 for a column.*labels := false"):
        lake.execute("CALL db_write('in.sav', 't')")
    assert lake.execute("CALL db_write('in.sav', 't', labels := false); FROM t").fetchall() == [(1,)]


@pytest.mark.skipif(not SHARED.exists(), reason="the folder of real labelled files is absent")
def test_a_sas_catalog_gives_the_value_labels_that_pyreadstat_finds(con):
    data, catalog = (str(next(SHARED.rglob(name))) for name in ["hadley.sas7bdat", "formats.sas7bcat"])
    meta, sets = pyreadstat.read_sas7bdat(data)[1], pyreadstat.read_sas7bcat(catalog)[1].value_labels
    expected = {
        column: {f"{code:g}" if isinstance(code, float) else code: text for code, text in sets[name].items()}
        for column, name in meta.variable_to_label.items()
        if name in sets
    }
    found = "SELECT column_name, value_labels FROM file_labels(?, catalog := ?) WHERE value_labels NOTNULL"
    assert dict(con.execute(found, [data, catalog]).fetchall()) == expected != {}
