"""examples/service.py, under two workers on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest
from support import ROOT, blobs

import fastgnb

pytest.importorskip("fastapi")
pytest.importorskip("uvicorn")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="hands uvicorn a socket")

X, Y = blobs(300, 3)
MODEL = fastgnb.GaussianNB().fit(X, Y)
MODEL.feature_names_in_ = ["a", "b", "c"]
# The example, with a route that tells its workers apart.
APP = f"""
import os, runpy
app = runpy.run_path({str(ROOT / "examples/service.py")!r})["app"]
app.post("/worker")(lambda: os.getpid())
"""


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("service") / "model.json"
    MODEL.save(path)
    return path


@pytest.fixture(scope="module")
def connect(path):
    (path.parent / "served.py").write_text(APP)
    options = ["--workers=2", "--timeout-keep-alive=120", "--timeout-worker-healthcheck=120"]
    # Requests wait in the socket's queue until the server is up.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()
        server = subprocess.Popen(
            [sys.executable, "-m", "uvicorn", "served:app", f"--fd={listener.fileno()}", *options],
            cwd=path.parent,
            env=os.environ | {"MODEL_PATH": str(path)},
            pass_fds=[listener.fileno()],
        )
    yield lambda: HTTPConnection(*address, timeout=120)
    server.terminate()
    server.wait()


@pytest.fixture(scope="module")
def workers(connect):
    """An open connection to each worker."""
    by_worker, deadline = {}, time.monotonic() + 120
    while len(by_worker) < 2:
        assert time.monotonic() < deadline, "one worker took every connection"
        connection = connect()
        if by_worker.setdefault(post(connection, "", "worker"), connection) is not connection:
            connection.close()
            time.sleep(0.02)
    yield list(by_worker.values())
    for connection in by_worker.values():
        connection.close()


def post(connection, body, route="predict"):
    connection.request("POST", f"/{route}", body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.load(response)


def test_concurrent_requests_match_direct_calls(connect):
    def ask(row):
        with closing(connect()) as connection:
            return post(connection, json.dumps({"row": row}))

    rows = [
        row if i % 2 else dict(zip("cba", row[::-1], strict=True))
        for i, row in enumerate(X.tolist())
    ]
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(ask, rows)
    for row, answer in zip(rows, answers, strict=True):
        probabilities = {str(label): p for label, p in MODEL.predict_proba_one(row).items()}
        assert answer == (200, {"label": MODEL.predict_one(row), "probabilities": probabilities})


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("[1, 2]", "2 features"),
        ("[]", "0 feature"),
        ("[1, 2, null]", "missing value"),
        ("[1, 2, NaN]", "NaN"),
        ("[1, 2, 1e999]", "infinity"),
        ('[1, 2, "x"]', "text 'x'"),
        ("[1, NaN, []]", "valid number"),
        ('{"a": 1, "b": 2, "d": 3}', "unseen"),
        ('{"a": 1, "b": 2, "\\ud800": 3}', "unseen"),
        ('[1, 2, "\\ud800"]', "text"),
        ("[1, 2", "JSON"),
    ],
)
def test_bad_rows_get_422(workers, row, cause):
    status, body = post(workers[0], f'{{"row": {row}}}')
    assert status == 422
    assert cause in str(body)


def test_every_worker_picks_up_a_new_file(workers, path):
    def labels():
        query = json.dumps({"row": {"colour": "red", "id": 7}})
        return [post(worker, query)[1]["label"] for worker in workers]

    rows = [{"colour": "red"}, {"colour": "green"}]
    fastgnb.MixedNB().fit(rows, ["stop", "go"]).save(path)
    assert post(workers[0], "", "reload") == (200, {"weight": 2})
    assert labels() == ["stop", "stop"]
    fastgnb.MixedNB().fit(rows, ["go", "stop"]).save(path)
    assert labels() == ["go", "go"]
    for damage in (lambda: path.write_text("{"), path.unlink):
        damage()
        assert [post(worker, "", "reload")[0] for worker in workers] == [500, 500]
        assert labels() == ["go", "go"]
    MODEL.save(path)
    assert [post(worker, "", "reload") for worker in workers] == [(200, {"weight": 300})] * 2


@pytest.mark.parametrize(
    ("labels", "text"),
    [
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), "2020-01-01"),
        (np.array([1, 2], "m8[h]"), "1 hours"),
        ([b"\x80", b"\xff"], "b'\\x80'"),
        (["\ud800", "\ud801"], "\ud800"),
    ],
)
def test_labels_that_json_lacks(workers, path, labels, text):
    fastgnb.GaussianNB().fit([[0], [9]], labels).save(path)
    status, body = post(workers[0], '{"row": [0]}')
    MODEL.save(path)
    assert (status, body["label"], body["probabilities"][text]) == (200, text, 1)
