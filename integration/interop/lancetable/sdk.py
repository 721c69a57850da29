"""The official SDK's side of the table tests. It answers one JSON line per call."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc

sys.path.append(str(Path(__file__).resolve().parents[3] / "lance/testdata/tables"))
import generate  # noqa: E402

ROWS_PER_FRAGMENT = 300


def make_tables(root: str, version: str) -> list[str]:
    for kind in generate.KINDS:
        kind(generate.Table(Path(root, kind.__name__), ROWS_PER_FRAGMENT, data_storage_version=version))
    return [kind.__name__ for kind in generate.KINDS]


def load(path: str) -> pa.Table:
    table = pa.ipc.open_stream(path).read_all()
    table.validate(full=True)
    return table


def differences(got: pa.Table, want: pa.Table) -> list[str]:
    if got.schema != want.schema:
        return [f"got {got.schema}, want {want.schema}"]
    return [f"column {name} differs" for name in want.column_names if not got[name].equals(want[name])]


def compare_scans(uri: str, scans: list[str]) -> list[str]:
    """Takes a scan, with row addresses, for each version from 1 on."""
    problems = [] if lance.dataset(uri).version == len(scans) else ["the latest version is another"]
    for version, path in enumerate(scans, 1):
        want = lance.dataset(uri, version=version).to_table(with_row_address=True)
        got = load(path)
        got = got.cast(got.schema.set(got.num_columns - 1, want.schema.field("_rowaddr")))
        problems += [f"version {version}: {problem}" for problem in differences(got, want)]
    return problems


def compare_changed(uri: str) -> list[str]:
    """Checks a table that was tagged, doubled, given two columns, compacted and cleaned up."""
    before, after = lance.dataset(uri, version="before"), lance.dataset(uri)
    after.validate()
    want = pa.concat_tables([before.to_table()] * 2)
    want = want.add_column(0, pa.field("copy", pa.int64(), nullable=False), want["id"])
    want = want.append_column("later", pa.nulls(len(want), pa.string()))
    problems = differences(after.to_table(), want)
    if after.metadata != {**before.metadata, "doubled": "yes"}:
        problems.append(f"the metadata is {after.metadata}")
    if before.has_stable_row_ids:
        lineage = ["_rowid", "_row_created_at_version"]
        old, new = before.to_table(columns=lineage), after.to_table(columns=lineage)
        problems += differences(new.slice(0, len(old)), old)
        if len(pc.unique(new["_rowid"])) != len(new):
            problems.append("row ids repeat")
    return problems


def carry_on(uri: str) -> list[int]:
    """Changes a table in each of the usual ways, and returns the ids left."""
    dataset = lance.dataset(uri)
    dataset.insert(dataset.to_table(limit=5))
    dataset.delete("id % 2 = 1")
    dataset.update({"later": "'set'"}, "id % 6 = 0")
    dataset.optimize.compact_files()
    cleanup(uri)
    return read_ids(uri)


def read_ids(uri: str) -> list[int]:
    dataset = lance.dataset(uri)
    dataset.validate()
    return dataset.to_table(columns=["id"])["id"].to_pylist()


def lookup(uri: str, low: int) -> dict[str, Any]:
    dataset = lance.dataset(uri)
    scanner = dataset.scanner(columns=["id"], filter=f"id >= {low}")
    return {"IDs": scanner.to_table()["id"].to_pylist(), "Indexed": "ScalarIndexQuery" in scanner.explain_plan()}


# The handle that changes are made through. It is as stale as the test lets it get.
held: dict[str, lance.LanceDataset] = {}


def hold(uri: str) -> None:
    held[uri] = lance.dataset(uri)


def append(uri: str, ids: list[int]) -> None:
    held[uri].insert(pa.table([ids], schema=held[uri].schema))


def delete(uri: str, ids: list[int]) -> None:
    held[uri].delete(f"id in ({', '.join(map(str, ids))})")


def compact(uri: str) -> None:
    held[uri].optimize.compact_files()


def index(uri: str) -> None:
    held[uri].create_scalar_index("id", "BTREE", name="by_id", replace=True)


def cleanup(uri: str) -> None:
    lance.dataset(uri).cleanup_old_versions(timedelta(0), error_if_tagged_old_versions=False)


def metadata(uri: str) -> dict[str, str]:
    return lance.dataset(uri).metadata
