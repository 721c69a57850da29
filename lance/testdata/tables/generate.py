"""Has the official Lance SDK make one table of every kind that the library reads.

Run it with pylance installed to renew tables.zip beside it. The interop tests
import it to make larger tables in every file format.
"""

import random
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from lance.file import LanceFileWriter

POINT = pa.struct([("x", pa.int32()), ("y", pa.string()), ("z", pa.float64())])
SCHEMA = pa.schema(
    [
        pa.field("id", pa.int64(), nullable=False),
        ("name", pa.string()),
        ("point", POINT),
        ("path", pa.list_(POINT)),
        ("vector", pa.list_(pa.float32(), 4)),
    ],
    metadata={"origin": "generate.py"},
)


def rows(start: int, count: int, null_structs: bool) -> pa.Table:
    rng = random.Random(start)

    def sometimes(value: Any) -> Any:
        return value if rng.random() < 0.8 else None

    def point() -> dict[str, Any]:
        return {"x": sometimes(rng.randrange(99)), "y": sometimes(f"y{rng.randrange(9)}"), "z": rng.randrange(99) / 4}

    def row(i: int) -> dict[str, Any]:
        return {
            "id": i,
            "name": sometimes(f"row {i}"),
            "point": sometimes(point()) if null_structs else point(),
            "path": sometimes([point() for _ in range(rng.randrange(3))]),
            "vector": [rng.randrange(999) / 8 for _ in range(4)],
        }

    return pa.Table.from_pylist([row(i) for i in range(start, start + count)], SCHEMA)


class Table:
    """A table that starts as three fragments of n rows."""

    def __init__(self, path: Path, n: int, **options: Any) -> None:
        self.path, self.n, self.options = path, n, options
        self.null_structs = options["data_storage_version"] != "2.0"

    def create(self, data: pa.Table | None = None, **options: Any) -> lance.LanceDataset:
        data = rows(0, 3 * self.n, self.null_structs) if data is None else data
        return lance.write_dataset(data, self.path, **{"max_rows_per_file": self.n, **self.options, **options})

    def more(self) -> pa.Table:
        return rows(3 * self.n, self.n, self.null_structs)


def plain_names(t: Table) -> None:
    """Versions pass 9, where decimal names stop sorting in order."""
    d = t.create(enable_v2_manifest_paths=False)
    for i in range(9):
        d.update_metadata({"step": str(i)})
    d.insert(t.more())


def deletions(t: Table) -> None:
    d = t.create()
    d.delete("id % 3 = 1")
    d.delete(f"id >= {t.n} and id < {2 * t.n}")
    d.delete(f"id = 0 or id = {3 * t.n - 1}")


def dense_deletions(t: Table) -> None:
    """Enough deleted rows for the SDK to store a Roaring bitmap."""
    d = t.create(pa.table({"id": range(6000)}), max_rows_per_file=6000)
    d.delete("id % 500 != 7")


def changed_columns(t: Table) -> None:
    d = t.create()
    d.delete("id % 5 = 2")
    d.add_columns({"twice": "id * 2"})
    d.add_columns(pa.field("unset", pa.list_(pa.string())))
    d.alter_columns({"path": "name", "name": "label"})
    d.drop_columns(["vector"])
    d.alter_columns({"path": "twice", "data_type": pa.int32()})
    d.add_columns({"name": "concat(label, '!')"})
    d.insert(t.more().select(["id", "name"]).append_column("twice", pa.array([0] * t.n, pa.int32())))


def changed_members(t: Table) -> None:
    d = t.create()
    d.drop_columns(["point.x", "path.item.y"])
    d.alter_columns({"path": "point.y", "name": "x"})
    if d.data_storage_version == "2.2":
        member = pa.struct([("w", pa.int64())])
        ids = range(3 * t.n)
        lists = [p and [{"w": len(p)}] * len(p) for p in d.to_table()["path"].to_pylist()]
        d.add_columns(pa.table({"point": pa.array([{"w": i} if i % 4 else None for i in ids], member)}))
        d.add_columns(pa.table({"path": pa.array(lists, pa.list_(member))}))


def updated(t: Table) -> None:
    """An update moves rows; a merge of some columns replaces them in place."""
    d = t.create()
    d.update({"name": "'updated'"}, "id % 4 = 0")
    patch = pa.table([[1, t.n + 1], ["one", None]], pa.schema([SCHEMA.field("id"), SCHEMA.field("name")]))
    d.merge_insert("id").when_matched_update_all().execute(patch)


def compacted(t: Table) -> None:
    d = t.create()
    d.delete("id % 7 = 3")
    d.update({"name": "'updated'"}, "id % 11 = 0")
    d.optimize.compact_files(target_rows_per_fragment=2 * t.n)
    d.insert(t.more())
    d.delete("id % 9 = 4")


def stable_row_ids(t: Table) -> None:
    t.options["enable_stable_row_ids"] = True
    compacted(t)


def history(t: Table) -> None:
    d = t.create()
    d.tags.create("first", 1)
    d.insert(t.more())
    d = t.create(t.more().select(["id", "name"]), mode="overwrite")
    d.tags.create("v3.overwritten", 3)
    d.checkout_version(2).restore()


def foreign_file(t: Table) -> None:
    """A file written on its own numbers its fields from 0, unlike the table."""
    d = t.create()
    d.add_columns(pa.field("extra", pa.int64()))
    with LanceFileWriter(str(t.path / "data" / "extra.lance"), version=d.data_storage_version) as writer:
        writer.write_batch(pa.table({"extra": range(t.n)}))
    replacement = lance.LanceOperation.DataReplacementGroup(1, lance.fragment.DataFile.create(d, "extra.lance"))
    lance.LanceDataset.commit(d, lance.LanceOperation.DataReplacement([replacement]), read_version=d.version)


def empty(t: Table) -> None:
    t.create(SCHEMA.empty_table())


KINDS: list[Callable[[Table], None]] = [
    plain_names,
    deletions,
    dense_deletions,
    changed_columns,
    changed_members,
    updated,
    compacted,
    stable_row_ids,
    history,
    foreign_file,
    empty,
]


def write_expected(path: Path) -> None:
    """Saves what the SDK reads in each version, as expected/<version>.arrow."""
    (path / "expected").mkdir()
    for entry in lance.dataset(path).versions():
        table = lance.dataset(path, version=entry["version"]).to_table(with_row_address=True).combine_chunks()
        with pa.ipc.new_stream(path / "expected" / f"{entry['version']}.arrow", table.schema) as writer:
            writer.write_table(table)


def write_refused(root: Path) -> None:
    few = pa.table({"id": range(3)})
    lance.write_dataset(few, root / "format_2_0", data_storage_version="2.0")
    lance.write_dataset(few, root / "legacy", data_storage_version="0.1")
    branched = lance.write_dataset(few, root / "branched")
    branched.create_branch("side")
    lance.write_dataset(few, root / "branched", mode="overwrite")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for kind in KINDS:
            path = root / "readable" / kind.__name__
            kind(Table(path, 12, data_storage_version="2.2"))
            write_expected(path)
        write_refused(root / "special")
        with zipfile.ZipFile(Path(__file__).with_name("tables.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(p for p in root.rglob("*") if p.is_file()):
                archive.write(file, file.relative_to(root))


if __name__ == "__main__":
    main()
