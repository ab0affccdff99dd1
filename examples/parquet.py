"""Train on a Parquet file that need not fit in memory. Needs pyarrow and tqdm.

python examples/parquet.py rows.parquet --make-rows 10000000   # writes random data
python examples/parquet.py rows.parquet --label label --save model.json
"""

import argparse

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from fastgnb import GaussianNB

BATCH_ROWS = 65_536


def batches(path, label):
    # Without these two settings, pyarrow reads ahead and keeps what it has read.
    with (
        pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20) as file,
        tqdm(total=file.metadata.num_rows, unit="row", unit_scale=True) as progress,
    ):
        # pandas may have stored its index as a column, which is no feature.
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        features = [name for name in file.schema_arrow.names if name not in [label, *index]]
        for batch in file.iter_batches(BATCH_ROWS):
            yield batch.select(features), batch[label]
            progress.update(len(batch))


def make_file(path, label, n_rows, n_features=32):
    rng = np.random.default_rng(0)
    fields = [(f"x{j}", pa.float64()) for j in range(n_features)] + [(label, pa.int64())]
    with (
        open(path, "xb") as file,
        pq.ParquetWriter(file, pa.schema(fields), use_dictionary=False) as writer,
    ):
        for start in range(0, n_rows, BATCH_ROWS):
            y = rng.integers(5, size=min(BATCH_ROWS, n_rows - start))
            writer.write(
                pa.record_batch([*rng.normal(y, size=(n_features, len(y))), y], writer.schema)
            )


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path")
parser.add_argument("--label", default="label", help="the column to predict")
parser.add_argument("--save", help="where to write the model")
parser.add_argument("--make-rows", type=int, help="write a new file of random rows instead")
arguments = parser.parse_args()

if arguments.make_rows:
    make_file(arguments.path, arguments.label, arguments.make_rows)
else:
    model = GaussianNB().fit_batches(batches(arguments.path, arguments.label))
    print(f"{model.class_count_.sum():,.0f} rows, classes {model.classes_}")
    if arguments.save:
        model.save(arguments.save)
