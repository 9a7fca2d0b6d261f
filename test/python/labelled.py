"""What the tests of labels share."""

import math
from pathlib import Path

import pyreadstat

from harness import ROOT

FIXTURES = ROOT / "test/fixtures/labels"
READERS = {
    ".xpt": pyreadstat.read_xport,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".dta": pyreadstat.read_dta,
}


def readstat(path):
    """The columns and the labels that pyreadstat sees. The table's label has the key None."""
    suffix = Path(path).suffix
    options = {"user_missing": True} if suffix.endswith("sav") else {}
    data, meta = READERS[suffix](str(path), output_format="dict", **options)
    columns = {name: [None if isinstance(v, float) and math.isnan(v) else v for v in data[name]] for name in data}
    labels = meta.column_names_to_labels | {None: meta.file_label}
    return columns, {name: label for name, label in labels.items() if label}


def columns_of(con, query, *parameters):
    result = con.execute(query, [str(parameter) for parameter in parameters])
    names, rows = [column[0] for column in result.description], result.fetchall()
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def file_labels(con, path):
    return dict(
        con.execute("SELECT column_name, label FROM file_labels(?) WHERE label NOTNULL", [str(path)]).fetchall()
    )


def read(con, path):
    """What lakeledger sees, in the form of `readstat`."""
    return columns_of(con, "FROM read_labelled(?)", path), file_labels(con, path)
