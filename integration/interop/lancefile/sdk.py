"""The official SDK's side of the tests. Each case is a folder, named <format>-<what>, with:

want.arrow, rows.json   the data and the rows to take, written here
theirs.lance            the data as the SDK writes it
scan.arrow, take.arrow  what Go read from theirs.lance
ours.lance              the data as Go writes it
"""

import json
import sys
import time
from pathlib import Path
from statistics import median
from typing import Callable

import lance
import numpy as np
import pyarrow as pa

import tables

VERSIONS = ["2.0", "2.1", "2.2"]


def load(path: Path) -> pa.Table:
    table = pa.ipc.open_stream(path).read_all()
    table.validate(full=True)
    return table


def for_sdk(table: pa.Table, version: str) -> pa.Table:
    """The SDK wants blobs of format 2.2 in a type of its own."""
    if version != "2.2" or "blob" not in table.column_names:
        return table
    return table.set_column(1, lance.blob_field("blob"), lance.blob_array(table["blob"].to_pylist()))


def write_case(folder: Path, table: pa.Table, version: str, takes: int) -> None:
    folder.mkdir()
    with pa.ipc.new_stream(str(folder / "want.arrow"), table.schema) as out:
        out.write_table(table)
    rows = np.random.default_rng(0).integers(0, len(table), takes)
    (folder / "rows.json").write_text(json.dumps(rows.tolist()))
    lance.write_dataset(for_sdk(table, version), folder / "theirs.lance", data_storage_version=version)


def generate(root: Path, seeds: int) -> None:
    long = tables.long_table()
    for version in VERSIONS:
        cases = {f"seed{seed}": tables.random_table(seed, version) for seed in range(seeds)}
        cases |= {"blobs": tables.blob_table(), "packed": tables.packed_table(version),
                  "long": long.drop_columns("late_nulls") if version == "2.0" else long}
        for name, table in cases.items():
            write_case(root / f"{version}-{name}", table, version, takes=25)


def generate_mixed(root: Path, rows: int) -> None:
    table = tables.mixed_table(rows)
    for version in VERSIONS[1:]:
        write_case(root / f"{version}-mixed", table, version, takes=1000)
        write_case(root / f"{version}-scalars", table.drop_columns("vector"), version, takes=1000)


def differences(what: str, got: pa.Table, want: pa.Table) -> list[str]:
    if got.schema.types != want.schema.types:
        return [f"{what}: got {got.schema.types}, want {want.schema.types}"]
    # Dictionaries may number their values differently, which only the slow comparison forgives.
    return [f"{what}: column {field.name} of type {field.type} differs" for field, a, b in zip(want.schema, got, want)
            if not a.equals(b) and a.to_pylist() != b.to_pylist()]


def check_blobs(path: Path, want: pa.Table) -> list[str]:
    """Appends and compacts too, since a blob of the wrong kind breaks only then."""
    blobs = want["blob"].to_pylist()
    extra = for_sdk(want.slice(0, 1), lance.dataset(path).data_storage_version)
    problems = []
    for step in ["as written", "compacted"]:
        got = lance.dataset(path).to_table(blob_handling="all_binary")["blob"].to_pylist()
        if got != blobs or lance.dataset(path).take_blobs("blob", indices=[4])[0].read() != blobs[4]:
            problems.append(f"the SDK reads other blobs, {step}")
        lance.write_dataset(extra, path, mode="append").optimize.compact_files()
        blobs.append(blobs[0])
    return problems


def check_case(folder: Path) -> list[str]:
    want, rows = load(folder / "want.arrow"), json.loads((folder / "rows.json").read_text())
    taken = pa.concat_tables(want.slice(row, 1) for row in rows)
    problems = differences("Go's scan", load(folder / "scan.arrow"), want)
    problems += differences("Go's take", load(folder / "take.arrow"), taken)
    if folder.name.startswith("2.0"):
        return problems
    if "blob" in want.column_names:
        return problems + check_blobs(folder / "ours.lance", want)
    ours = lance.dataset(folder / "ours.lance")
    return problems + differences("the SDK's scan", ours.to_table(), want) + differences("the SDK's take", ours.take(rows), taken)


def check(root: Path) -> None:
    print(json.dumps({folder.name: check_case(folder) for folder in sorted(root.iterdir())}))


def median_seconds(run: Callable[[], object], repeats: int) -> dict[str, float]:
    wall, cpu = [], []
    for _ in range(repeats):
        wall_start, cpu_start = time.perf_counter(), time.process_time()
        run()
        wall.append(time.perf_counter() - wall_start)
        cpu.append(time.process_time() - cpu_start)
    return {"Wall": median(wall), "CPU": median(cpu)}


def measure(folder: Path, repeats: int) -> None:
    dataset, rows = lance.dataset(folder / "theirs.lance"), json.loads((folder / "rows.json").read_text())
    print(json.dumps({"scan": median_seconds(lambda: sum(len(b) for b in dataset.to_batches()), repeats),
                      "take": median_seconds(lambda: dataset.take(rows), repeats)}))


if __name__ == "__main__":
    command = {"generate": generate, "generate-mixed": generate_mixed, "check": check, "measure": measure}[sys.argv[1]]
    command(Path(sys.argv[2]), *map(int, sys.argv[3:]))
