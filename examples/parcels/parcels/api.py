from typing import Annotated

from fastapi import Depends, FastAPI, HTTPException
from pydantic import BaseModel, Field
from sqlalchemy.orm import Session

from parcels.database import open_session
from parcels.models import Parcel

app = FastAPI(title="Parcels")
Database = Annotated[Session, Depends(open_session)]


class NewParcel(BaseModel):
    recipient: str = Field(max_length=80)
    grams: int = Field(gt=0)


class StoredParcel(NewParcel):
    id: int


@app.post("/parcels", status_code=201, response_model=StoredParcel)
def send(new: NewParcel, database: Database) -> Parcel:
    parcel = Parcel(**new.model_dump())
    database.add(parcel)
    database.commit()
    return parcel


@app.get("/parcels/{number}", response_model=StoredParcel)
def look_up(number: int, database: Database) -> Parcel:
    parcel = database.get(Parcel, number)
    if parcel is None:
        raise HTTPException(404, "There is no such parcel")
    return parcel
