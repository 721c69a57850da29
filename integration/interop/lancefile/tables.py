"""Seeded Arrow tables: random ones that probe the format, and a lifelike one to measure."""

from decimal import Decimal
from pydoc_data.topics import topics

import numpy as np
import pyarrow as pa
from numpy.random import Generator

NUMBERS = [pa.bool_(), pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(),
           pa.uint32(), pa.uint64(), pa.float16(), pa.float32(), pa.float64()]
FIXED = NUMBERS + [pa.date32(), pa.date64(), pa.time32("s"), pa.time32("ms"), pa.time64("us"),
                   pa.time64("ns"), pa.timestamp("ms", "Asia/Tokyo"), pa.timestamp("us", "+01:00"),
                   pa.timestamp("ns"), pa.duration("s"), pa.decimal128(20, 2), pa.decimal256(50, 3),
                   pa.binary(5), pa.binary(300)]
VARIABLE = [pa.string(), pa.large_string(), pa.binary(), pa.large_binary()]
HINTS = [None, None, None, {"lance-encoding:compression": "zstd"}, {"lance-encoding:compression": "lz4"}]


def pick(rng: Generator, choices: list):
    return choices[rng.integers(len(choices))]


def random_type(rng: Generator, version: str, depth: int) -> pa.DataType:
    kinds = ["fixed"] * 3 + ["variable"] * 2 + ["vector", "dictionary"]
    if depth:
        kinds += ["list"] * 3 + ["struct"] * 2 + (["map", "struct vector"] if version == "2.2" else [])
    kind = pick(rng, kinds)
    if kind == "fixed":
        return pick(rng, FIXED + [pa.null()])
    if kind == "variable":
        return pick(rng, VARIABLE)
    if kind == "vector":
        vector = pa.list_(pick(rng, NUMBERS), pick(rng, [1, 3, 8, 70]))
        return pa.list_(vector, 2) if rng.random() < 0.2 else vector
    if kind == "dictionary":
        return pa.dictionary(pick(rng, [pa.int8(), pa.uint16(), pa.int32()]),
                             pick(rng, [pa.string(), pa.large_binary(), pa.int64()]))
    if kind == "list":
        return pick(rng, [pa.list_, pa.large_list])(random_type(rng, version, depth - 1))
    if kind == "map":
        return pa.map_(pa.string(), random_type(rng, version, depth - 1))
    struct = pa.struct([(f"m{i}", random_type(rng, version, depth - 1)) for i in range(rng.integers(1, 3))])
    return struct if kind == "struct" else pa.list_(struct, 2)


def integers(rng: Generator, n: int, limit: int) -> np.ndarray:
    """Draws from one of the patterns that each favour a different compression."""
    return pick(rng, [
        lambda: rng.integers(0, limit, n),
        lambda: rng.integers(0, min(limit, 50), n),
        lambda: np.repeat(rng.integers(0, limit, n // 90 + 1), 90)[:n],
        lambda: rng.choice(rng.integers(0, limit, 9), n),
        lambda: np.full(n, rng.integers(limit)),
    ])()


def fixed_array(rng: Generator, kind: pa.DataType, nulls: np.ndarray) -> pa.Array:
    n = len(nulls)
    if kind == pa.bool_():
        return pa.array(integers(rng, n, 2) > 0, mask=nulls)
    if pa.types.is_floating(kind):
        return pa.array(((integers(rng, n, 30000) - 9) / 7).astype(f"f{kind.byte_width}"), mask=nulls)
    values = integers(rng, n, 2**62) - pick(rng, [0, 20]) if pa.types.is_integer(kind) else integers(rng, n, 80000)
    if kind == pa.date64():
        values = values * 86_400_000
    raw = np.zeros((n, max(kind.byte_width, 8)), "u1")
    raw[:, :8] = values.astype("<i8").view("u1").reshape(n, 8)
    buffers = [np.packbits(~nulls, bitorder="little"), raw[:, :kind.byte_width].tobytes()]
    return pa.Array.from_buffers(kind, n, [pa.py_buffer(b) for b in buffers])


def list_array(rng: Generator, kind: pa.DataType, nulls: np.ndarray, version: str) -> pa.Array:
    n = len(nulls)
    longest = pick(rng, [2, 4, 30 if n < 500 else 3, 3000 if n < 5 else 2])
    offsets = np.r_[0, np.cumsum(rng.integers(rng.integers(2), longest, n) * ~nulls)]
    items, mask = int(offsets[-1]), pa.array(nulls)
    if pa.types.is_map(kind):
        keys = pa.array(integers(rng, items, 1000)).cast(pa.string())
        values = random_array(rng, kind.item_type, items, version)
        return pa.MapArray.from_arrays(pa.array(offsets, pa.int32()), keys, values, mask=mask)
    builder = pa.LargeListArray if pa.types.is_large_list(kind) else pa.ListArray
    return builder.from_arrays(offsets, random_array(rng, kind.value_type, items, version), mask=mask)


def random_array(rng: Generator, kind: pa.DataType, n: int, version: str) -> pa.Array:
    nulls = rng.random(n) < pick(rng, [0, 0, 0, 0.02, 0.4, 0.99, 1])
    if rng.random() < 0.3:
        nulls.sort()
    if kind == pa.null():
        return pa.nulls(n)
    if kind in FIXED:
        return fixed_array(rng, kind, nulls)
    if kind in VARIABLE:
        repeats = pick(rng, [0, 1, 3, 40 if n < 5000 else 1, 4000 if n < 100 else 2])
        words = [f"wörd {x} " * (repeats + x % 2) for x in integers(rng, n, 10**6).tolist()]
        return pa.array(words, pa.string(), mask=nulls).cast(kind)
    if pa.types.is_dictionary(kind):
        indices = pa.array(integers(rng, n, 20), kind.index_type, mask=nulls)
        return pa.DictionaryArray.from_arrays(indices, pa.array(range(20)).cast(pa.string()).cast(kind.value_type))
    if pa.types.is_struct(kind):
        members = [random_array(rng, member.type, n, version) for member in kind]
        mask = None if version == "2.0" else pa.array(nulls)  # 2.0 has no null structs
        return pa.StructArray.from_arrays(members, fields=list(kind), mask=mask)
    if pa.types.is_fixed_size_list(kind):
        items = random_array(rng, kind.value_type, n * kind.list_size, version)
        return pa.FixedSizeListArray.from_arrays(items, type=kind, mask=pa.array(nulls))
    return list_array(rng, kind, nulls, version)


def random_table(seed: int, version: str) -> pa.Table:
    """Seed 0 has every scalar type. The others have a few random ones, nested up to three deep."""
    rng = np.random.default_rng([seed, int(version[-1])])
    kinds = FIXED + VARIABLE if seed == 0 else [random_type(rng, version, 3) for _ in range(5)]
    schema = pa.schema([pa.field(f"c{i}", kind, metadata=pick(rng, HINTS)) for i, kind in enumerate(kinds)])
    sizes = [pick(rng, [1, 10, 300, 2500]) for _ in range(rng.integers(1, 4))]
    return pa.Table.from_batches(
        pa.record_batch([random_array(rng, kind, n, version) for kind in kinds], schema=schema) for n in sizes)


def long_table() -> pa.Table:
    """Columns of several pages, and lists too sparse or too long for one chunk."""
    rng, n = np.random.default_rng(1), 150_000
    lengths = np.zeros(n, "i4")
    lengths[[70_000, 70_001, n - 1]] = 1, 90_000, 2
    inner = pa.ListArray.from_arrays(np.r_[0, np.cumsum(lengths)], pa.array(rng.integers(0, 9, lengths.sum())))
    late_nulls = pa.array(np.arange(n) % 7 * (np.arange(n) > 120_000) == 1)
    wide = pa.ListArray.from_arrays(np.arange(n + 1) * 12, pa.array(rng.integers(0, 1000, n * 12)))
    return pa.table({
        "sparse": inner,
        "one_sparse_row": pa.ListArray.from_arrays(np.r_[0, np.full(n, n)], inner),
        "late_nulls": pa.StructArray.from_arrays([wide], ["items"], mask=late_nulls),
        "text": pa.array([f"row {i} " * 8 for i in range(n)]),
    })


def blob_table() -> pa.Table:
    """Blobs of the sizes that the SDK keeps inline, in a shared sidecar and in one of their own."""
    rng = np.random.default_rng(2)
    blobs = [b"abc", None, b"", rng.bytes(100_000), rng.bytes(5_000_000), rng.bytes(70_000), None, b"z"]
    blob = pa.field("blob", pa.large_binary(), metadata={"lance-encoding:blob": "true"})
    return pa.table([range(len(blobs)), blobs], schema=pa.schema([("id", pa.int64()), blob]))


def packed_table(version: str) -> pa.Table:
    rows = [{"a": i, "b": i / 3, "c": "x" * (i % 5), "d": [i % 100, 1]} for i in range(3000)]
    members = [("a", pa.int16()), ("b", pa.float64())]
    if version == "2.2":
        members += [("c", pa.string()), ("d", pa.list_(pa.int8(), 2))]
    if version != "2.0":
        rows[7] = None
    packed = pa.field("packed", pa.struct(members), metadata={"lance-encoding:packed": "true"})
    return pa.table([rows], schema=pa.schema([packed]))


def mixed_table(n: int) -> pa.Table:
    """Something like an event log, with English text from Python's own manual."""
    rng = np.random.default_rng(3)
    words = " ".join(topics.values()).split()
    names = sorted({word for word in words if word.isalpha()})

    def phrases(shortest: int, longest: int, nulls: float) -> pa.Array:
        spans = zip(rng.integers(0, len(words) - longest, n).tolist(), rng.integers(shortest, longest, n).tolist())
        return pa.array([" ".join(words[at:at + size]) for at, size in spans], mask=rng.random(n) < nulls)

    tag_offsets = np.r_[0, np.cumsum(rng.integers(0, 5, n))]
    return pa.table({
        "id": np.arange(n),
        "time": pa.array(1_700_000_000_000_000 + np.cumsum(rng.integers(0, 50_000, n)), pa.timestamp("us", "UTC")),
        "day": pa.array((19_000 + np.arange(n) // 5000).astype("i4"), pa.date32()),
        "user": rng.choice(rng.integers(0, 2**62, 2000), n),
        "count": pa.array(rng.geometric(0.05, n).astype("i4"), mask=rng.random(n) < 0.2),
        "score": rng.normal(size=n),
        "price": pa.array([Decimal(x).scaleb(-2) for x in rng.integers(0, 10**6, n).tolist()], pa.decimal128(12, 2)),
        "flag": rng.random(n) < 0.3,
        "country": pa.array(names[:50]).take(rng.zipf(1.5, n) % 50),
        "key": pa.array([rng.bytes(16).hex() for _ in range(n)]),
        "title": phrases(2, 10, 0.05),
        "body": phrases(30, 90, 0.5),
        "tags": pa.ListArray.from_arrays(tag_offsets, pa.array(names[:500]).take(rng.integers(0, 500, tag_offsets[-1]))),
        "place": pa.StructArray.from_arrays([rng.random(n, "f4"), rng.random(n, "f4")], ["x", "y"]),
        "vector": pa.FixedSizeListArray.from_arrays(rng.random(n * 128, "f4"), 128),
    })
