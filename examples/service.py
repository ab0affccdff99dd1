"""A saved model behind HTTP. Needs fastapi and uvicorn.

MODEL_PATH=model.json uvicorn --app-dir examples service:app
curl localhost:8000/predict --json '{"row": {"density": 0.697, "sugar": 0.46}}'
"""

import os

from fastapi import FastAPI, HTTPException, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, StrictFloat

import fastgnb

model = fastgnb.load(os.environ["MODEL_PATH"])
app = FastAPI()


class Query(BaseModel):
    row: list[StrictFloat | None] | dict[str, StrictFloat | None]


# A prediction takes less time than handing it to a thread would, hence `async`.
@app.post("/predict")
async def predict(query: Query):
    try:
        probabilities = model.predict_proba_one(query.row)
    except ValueError as error:
        raise HTTPException(422, str(error)) from None
    return {"label": model.predict_one(query.row), "probabilities": probabilities}


@app.exception_handler(RequestValidationError)
async def refuse(request: Request, error: RequestValidationError):
    # The default answer echoes the input, and fails if that holds a NaN.
    return JSONResponse({"detail": [each["msg"] for each in error.errors()]}, 422)
