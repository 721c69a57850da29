"""Rewrites the datasets beside this script with the official Lance SDK.

Run it as `LANCE_CPU_THREADS=2 .venv/bin/python lance/testdata/indexes/generate.py`.
"""

import shutil
from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa

DIM = 8


def rows(start: int, end: int) -> pa.Table:
    ids = range(start, end)
    values = np.random.default_rng(start).normal(size=len(ids) * DIM)
    return pa.table(
        {
            "id": pa.array(ids, pa.int64()),
            "n": pa.array([None if i % 11 == 0 else i % 50 - 25 for i in ids], pa.int32()),
            "tag": [None if i % 7 == 0 else f"tag{i % 3}" for i in ids],
            "single": pa.FixedSizeListArray.from_arrays(values.astype("float32"), DIM),
            "half": pa.FixedSizeListArray.from_arrays(values.astype("float16"), DIM),
        }
    )


def indexed(path: Path, metric: str, bits: int, stable: bool = False) -> lance.LanceDataset:
    """Four indexes of two segments each, with rows deleted since."""
    ds = lance.write_dataset(rows(0, 300), path, max_rows_per_file=150, enable_stable_row_ids=stable)
    # Left to itself, the SDK gives so few rows a single partition.
    centroids = np.eye(4, DIM, dtype="float32")
    ds.create_index("single", "IVF_PQ", num_partitions=4, ivf_centroids=centroids, num_sub_vectors=8, num_bits=bits)
    ds.create_index(
        "half", "IVF_PQ", metric=metric, num_partitions=4, ivf_centroids=centroids.astype("float16"), num_sub_vectors=2
    )
    ds.create_scalar_index("n", "BTREE")
    ds.create_scalar_index("tag", "BITMAP")
    ds.insert(rows(300, 360))
    ds.optimize.optimize_indices(num_indices_to_merge=0)
    ds.delete("id % 10 = 3")
    return ds


def plain(path: Path) -> lance.LanceDataset:
    return indexed(path, "cosine", 4)


def stable(path: Path) -> lance.LanceDataset:
    ds = indexed(path, "dot", 8, stable=True)
    ds.optimize.compact_files()
    ds.update({"n": "1000", "tag": "'moved'"}, "id % 10 = 4")
    return ds


def reuse(path: Path) -> lance.LanceDataset:
    """The index files of the first two fragments keep their old addresses."""
    ds = indexed(path, "l2", 8)
    ds.optimize.compact_files(defer_index_remap=True, materialize_deletions=False)
    ds.create_scalar_index("id", "BTREE")
    return ds


def others(path: Path) -> lance.LanceDataset:
    ds = lance.write_dataset(rows(0, 360), path)
    ds.create_index("single", "IVF_FLAT", metric="cosine", num_partitions=2)
    ds.create_index("half", "IVF_HNSW_SQ", num_partitions=1, m=4)
    ds.create_scalar_index("n", "ZONEMAP")
    ds.create_scalar_index("id", "BLOOMFILTER")
    ds.create_scalar_index("tag", "INVERTED", name="words")
    ds.create_scalar_index("tag", "NGRAM", name="grams")
    return ds


def main() -> None:
    for build in (plain, stable, reuse, others):
        path = Path(__file__).parent / f"{build.__name__}.lance"
        shutil.rmtree(path, ignore_errors=True)
        ds = build(path)
        ds.insert(rows(360, 400))
        ds.cleanup_old_versions(timedelta(0), delete_unverified=True)


if __name__ == "__main__":
    main()
