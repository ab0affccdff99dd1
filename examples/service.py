"""A saved model behind HTTP, which can be swapped while it serves. Needs fastapi and uvicorn.

MODEL_PATH=model.json uvicorn --app-dir examples service:app --workers 4
curl localhost:8000/predict --json '{"row": {"colour": "green", "density": 0.697}}'

To swap the model, save a new one to the same path. Workers share nothing but that file, so each
looks at it before it answers. If the new file is damaged, the old model stays.

curl -X POST localhost:8000/reload     # optional: says whether the file loads
"""

import asyncio
import json
import logging
import math
import os

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, StrictBool, StrictFloat, StrictInt, StrictStr

import fastgnb


class ModelFile:
    """The last model that this worker could load from a path."""

    def __init__(self, path):
        self.path, self.lock, self.error = path, asyncio.Lock(), None
        # The version comes first, so a file that is replaced in between is loaded once more.
        self.version = self.version_on_disk()
        self.model = fastgnb.load(path)

    def version_on_disk(self):
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    async def current(self):
        async with self.lock:
            if (version := self.version_on_disk()) != self.version:
                try:
                    self.model = await asyncio.to_thread(fastgnb.load, self.path)
                    self.error = None
                except Exception as error:
                    self.error = f"The old model stays. {error}"
                    logging.getLogger(__name__).error(self.error)
                self.version = version
            return self.model


app = FastAPI()
model_file = ModelFile(os.environ["MODEL_PATH"])

Value = StrictInt | StrictFloat | StrictStr | StrictBool | None


class Query(BaseModel):
    row: list[Value] | dict[str, Value]


def answer(content, status=200):
    """In ASCII, since a request may hold text that UTF-8 cannot."""
    return Response(json.dumps(content), status, media_type="application/json")


def in_json(label):
    """JSON has no dates or intervals, so those become text."""
    return label if isinstance(label, str | int | float) else str(label)


# A prediction takes less time than handing it to a thread would, hence `async`.
@app.post("/predict")
async def predict(query: Query):
    model = await model_file.current()  # once, so that one model gives the whole answer
    try:
        probabilities = model.predict_proba_one(query.row)
    except ValueError as error:
        return answer({"detail": str(error)}, 422)
    probabilities = {in_json(label): p for label, p in probabilities.items()}
    return answer({"label": in_json(model.predict_one(query.row)), "probabilities": probabilities})


@app.post("/reload")
async def reload():
    model = await model_file.current()
    if model_file.error:
        return answer({"detail": model_file.error}, 500)
    return {"weight": math.fsum(model.class_count_)}


@app.exception_handler(RequestValidationError)
async def refuse(request: Request, error: RequestValidationError):
    # The default answer echoes the input, and fails if that holds a NaN.
    return answer({"detail": [each["msg"] for each in error.errors()]}, 422)
