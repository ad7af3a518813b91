"""The base of every JSON body of the control API."""

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Body(BaseModel):
    """Reads camelCase or snake_case and writes camelCase. A misspelt field is refused, not ignored."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        populate_by_name=True,
        extra="forbid",
        allow_inf_nan=False,
        # Any constraint makes pydantic refuse half of a surrogate pair, which UTF-8 cannot hold.
        str_min_length=0,
    )
