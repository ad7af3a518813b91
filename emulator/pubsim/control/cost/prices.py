"""The price file."""

import datetime
import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError
from pydantic.alias_generators import to_snake

from pubsim.control.bodies import Body
from pubsim.core.errors import InvalidArgument, excerpt

MAX_FILE_CHARACTERS = 65_536
BUILT_IN = Path(__file__).with_name("prices.toml")

Price = Annotated[float, Field(ge=0, le=1e12, strict=True)]


class PubSubPrices(Body):
    free_gib_per_month: Price
    throughput_per_tib: Price
    bigquery_export_per_tib: Price
    cloud_storage_export_per_tib: Price
    kinesis_import_per_tib: Price
    other_import_per_tib: Price
    transform_per_tib: Price
    storage_per_gib_month: Price


class LitePrices(Body):
    capacity_per_unit_hour: Price
    storage_per_gib_hour: Price


class Prices(Body):
    date: datetime.date
    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
    pubsub: PubSubPrices
    lite: LitePrices


def read_prices(text: str) -> Prices:
    try:
        return Prices.model_validate(tomllib.loads(text))
    except ValidationError as error:
        problems = (
            f"{'.'.join(to_snake(str(step)) for step in problem['loc'])}: {problem['msg']}"
            for problem in error.errors()
        )
        raise InvalidArgument(f"The price file is not valid. {excerpt('; '.join(problems))}.") from None
    except (ValueError, RecursionError) as error:
        raise InvalidArgument(f"The price file is not valid TOML: {excerpt(str(error))}.") from None
