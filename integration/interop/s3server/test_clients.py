"""Run by s3server_test.go, which starts the endpoint."""

import os
import unittest
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import lance
import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.fs

BUCKET = Path(os.environ["BUCKET_DIR"])
OPTIONS = {
    "aws_endpoint": os.environ["ENDPOINT"],
    "aws_region": os.environ["REGION"],
    "aws_access_key_id": os.environ["ACCESS_KEY"],
    "aws_secret_access_key": os.environ["SECRET_KEY"],
    "allow_http": "true",
}


def write(table, name, mode="create"):
    return lance.write_dataset(table, f"s3://lake/{name}", mode=mode, storage_options=OPTIONS)


def vectors(rows):
    values = np.random.default_rng(1).random(rows * 256, dtype=np.float32)
    return pa.table({"id": range(rows), "v": pa.FixedSizeListArray.from_arrays(values, 256)})


class Clients(unittest.TestCase):
    def test_multipart_dataset_reads_over_s3_and_as_files(self):
        table = vectors(12_000)  # 12 MiB, over two parts
        dataset = write(table, "shop/big + ü.lance")
        self.assertEqual(dataset.to_table(), table)
        self.assertEqual(dataset.take([7, 11_999]), table.take([7, 11_999]))
        self.assertEqual(lance.dataset(str(BUCKET / "shop/big + ü.lance")).to_table(), table)

    def test_dataset_written_as_files_reads_over_s3(self):
        table = vectors(100)
        lance.write_dataset(table, str(BUCKET / "local.lance"))
        self.assertEqual(lance.dataset("s3://lake/local.lance", storage_options=OPTIONS).to_table(), table)

    def test_racing_appends_survive_compaction_and_cleanup(self):
        write(pa.table({"id": [0]}), "race.lance")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda i: write(pa.table({"id": [i]}), "race.lance", "append"), range(1, 17)))
        dataset = lance.dataset("s3://lake/race.lance", storage_options=OPTIONS)
        self.assertEqual(dataset.version, 17)
        dataset.optimize.compact_files()
        dataset.cleanup_old_versions(timedelta(0), delete_unverified=True)
        self.assertEqual(sorted(dataset.to_table()["id"].to_pylist()), list(range(17)))
        self.assertEqual(len(list((BUCKET / "race.lance/data").iterdir())), 1)

    def test_wrong_secret_is_refused(self):
        with self.assertRaisesRegex(Exception, "SignatureDoesNotMatch"):
            lance.dataset("s3://lake/x.lance", storage_options=OPTIONS | {"aws_secret_access_key": "other"})

    def test_aws_sdk_through_pyarrow(self):
        s3 = pyarrow.fs.S3FileSystem(
            endpoint_override=os.environ["ENDPOINT"],
            region=os.environ["REGION"],
            access_key=os.environ["ACCESS_KEY"],
            secret_key=os.environ["SECRET_KEY"],
        )
        table = vectors(12_000)
        pyarrow.dataset.write_dataset(table, "lake/arrow/t", format="ipc", filesystem=s3)
        s3.move("lake/arrow/t/part-0.arrow", "lake/arrow/t/moved.arrow")
        self.assertEqual(os.listdir(BUCKET / "arrow/t"), ["moved.arrow"])
        read = pyarrow.dataset.dataset("lake/arrow/t", format="ipc", filesystem=s3).to_table()
        self.assertEqual(read.sort_by("id"), table)
        s3.delete_dir("lake/arrow")
        self.assertFalse((BUCKET / "arrow").exists())


unittest.main()
