"""Has the official Lance SDK write small files in every layout and compression.

Run it with pylance installed to renew files.zip beside it. For each case and
format, <format>-<case>.lance is the file and <format>-<case>.arrow is what went in.
"""

import tempfile
import zipfile
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa

Column = tuple[pa.Field, list[Any]]

WORDS = "a replica that has missed one version must not count towards the quorum of the next".split()


def column(name: str, kind: pa.DataType, values: list[Any], **hints: str) -> Column:
    return pa.field(name, kind, metadata={f"lance-encoding:{key}": value for key, value in hints.items()}), values


def holes(values: list[Any], every: int = 7) -> list[Any]:
    return [None if i % every == 1 else value for i, value in enumerate(values)]


def sentence(seed: int, words: int) -> str:
    return f"{seed} " + " ".join(WORDS[(seed + 5 * i) % len(WORDS)] for i in range(words))


def numbers(_: str) -> list[Column]:
    signed, floats = [-128, 0, -1, 127], [-0.0, 0, 1.5, float("inf")]
    return [
        *(column(f"i{bits}", getattr(pa, f"int{bits}")(), holes(signed)) for bits in (8, 16, 32, 64)),
        *(column(f"u{bits}", getattr(pa, f"uint{bits}")(), [0, 1, 2, 2**bits - 1]) for bits in (8, 16, 32, 64)),
        column("half", pa.float16(), holes([np.float16(x) for x in floats])),
        column("single", pa.float32(), floats),
        column("double", pa.float64(), holes(floats)),
        column("flag", pa.bool_(), [True, None, False, True]),
        column("decimal", pa.decimal128(20, 2), holes([Decimal(x) / 4 for x in signed])),
        column("decimal256", pa.decimal256(50, 3), [Decimal(x) / 8 for x in signed]),
    ]


def others(_: str) -> list[Column]:
    ticks, texts = [0, None, 86_399, 7], ["", None, "wörd", "x"]
    times = [pa.date32(), pa.time32("s"), pa.time64("ns"), pa.duration("ms"), pa.timestamp("us", "Asia/Tokyo")]
    return [
        *(column(f"time{i}", kind, ticks) for i, kind in enumerate(times)),
        *(column(str(kind), kind, texts) for kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())),
        column("digest", pa.binary(2), [b"ab", None, b"\0\0", b"cd"]),
        column("nothing", pa.null(), [None] * 4),
        column("category", pa.dictionary(pa.int8(), pa.string()), ["b", None, "a", "b"]),
    ]


def integers(_: str) -> list[Column]:
    rows = range(2100)  # two blocks of bit-packing and a tail
    return [
        column("packed", pa.int32(), holes([i % 50 for i in rows])),
        column("runs", pa.int16(), [None if i > 1900 else i // 90 for i in rows]),
        column("few", pa.int64(), [(i * 3 % 10 + 1) << 56 for i in rows]),
    ]


def compressed(_: str) -> list[Column]:
    rows = range(1200)
    return [
        column("split", pa.float32(), [i / 4 for i in rows], compression="zstd", bss="on"),
        column("lz4", pa.string(), holes([f"row {i:05}" for i in rows]), compression="lz4"),
    ]


def text(_: str) -> list[Column]:
    rows = range(700)
    return [
        column("symbols", pa.string(), holes([sentence(i, 12) for i in rows])),
        column("repeated", pa.string(), holes([WORDS[i % 9] for i in rows])),
    ]


def long_text(_: str) -> list[Column]:
    return [column("paragraph", pa.string(), holes([sentence(i, 100) for i in range(90)]))]


def huge_text(_: str) -> list[Column]:
    return [column("chapter", pa.large_string(), [sentence(1, 9000), None, sentence(2, 9000)])]


def vectors(_: str) -> list[Column]:
    def rows(size: int) -> list[Any]:
        return [[float((i + j) % 8) for j in range(size)] for i in range(9)]

    return [
        column("narrow", pa.list_(pa.float32(), 3), holes([holes(row, 2) for row in rows(3)])),
        column("wide", pa.list_(pa.float32(), 64), rows(64)),
        column("wide_nulls", pa.list_(pa.float64(), 32), holes([holes(row) for row in rows(32)])),
        column("wide_lists", pa.list_(pa.list_(pa.float64(), 32)), holes([rows(32)[: i % 3] for i in range(9)])),
    ]


def nested(version: str) -> list[Column]:
    rows = range(300)
    points = [{"x": i % 9 or None, "tags": holes(WORDS[: i % 3])} for i in rows]
    point = pa.struct([("x", pa.int32()), ("tags", pa.list_(pa.string()))])
    if version != "2.0":  # which has no null structs
        points = holes(points, 5)
    columns = [
        column("point", point, points),
        column("path", pa.large_list(point), holes([points[i % 20 :][: i % 4] for i in rows])),
        column("grid", pa.list_(pa.list_(pa.int8())), holes([holes([[1, None], [], [2]][: i % 4]) for i in rows], 11)),
    ]
    if version == "2.2":
        entries = holes([[(word, i % 3 or None) for word in WORDS[: i % 3]] for i in rows])
        columns.append(column("map", pa.map_(pa.string(), pa.int16()), entries))
    return columns


def long_lists(_: str) -> list[Column]:
    return [column("spanning", pa.list_(pa.int16()), [[1], None, [i % 30 for i in range(5000)], [], [2, None]])]


def constants(_: str) -> list[Column]:
    return [
        column("number", pa.int64(), [7] * 50),
        column("word", pa.string(), holes(["same"] * 50)),
        column("nulls", pa.float32(), [None] * 50),
        column("empty_lists", pa.list_(pa.int8()), holes([[]] * 50)),
    ]


def packed(version: str) -> list[Column]:
    rows = [{"a": i, "b": i / 4, "c": WORDS[i]} for i in range(9)]
    members = [("a", pa.int16()), ("b", pa.float64())]
    columns = [column("fixed", pa.struct(members), rows, packed="true")]
    if version == "2.2":
        columns.append(column("variable", pa.struct([*members, ("c", pa.string())]), rows, packed="true"))
    return columns


def blobs(version: str) -> list[Column]:
    values = [b"abc", None, b"", b"z"]
    if version == "2.2":  # the sizes that go to a shared sidecar and to one of their own
        values += [b"\1" * 70_000, b"\2" * 4_200_000]
    return [column("blob", pa.large_binary(), values, blob="true")]


CASES: list[Callable[[str], list[Column]]] = [
    numbers, others, integers, compressed, text, long_text, huge_text, vectors, nested, long_lists, constants, packed, blobs,
]  # fmt: skip


def add_case(archive: zipfile.ZipFile, case: Callable[[str], list[Column]], version: str) -> None:
    def add(name: str, data: bytes) -> None:
        archive.writestr(zipfile.ZipInfo(f"{version}-{case.__name__}{name}"), data, zipfile.ZIP_DEFLATED, 9)

    fields, values = zip(*case(version))
    table = pa.table([pa.array(v, f.type) for f, v in zip(fields, values)], schema=pa.schema(fields))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    add(".arrow", sink.getvalue().to_pybytes())
    if case is blobs and version == "2.2":
        table = pa.table([lance.blob_array(values[0])], schema=pa.schema([lance.blob_field("blob")]))
    with tempfile.TemporaryDirectory() as scratch:
        lance.write_dataset(table, scratch, data_storage_version=version)
        (file,) = Path(scratch).glob("data/*.lance")
        add(".lance", file.read_bytes())
        for sidecar in sorted(file.with_suffix("").glob("*.blob")):
            add(f"/{sidecar.name}", sidecar.read_bytes())


def main() -> None:
    with zipfile.ZipFile(Path(__file__).with_name("files.zip"), "w") as archive:
        for version in ("2.0", "2.1", "2.2"):
            for case in CASES:
                add_case(archive, case, version)


if __name__ == "__main__":
    main()
