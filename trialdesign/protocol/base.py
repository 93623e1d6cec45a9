"""What every table of a protocol shares: strictness, number ranges and size limits."""

from typing import TYPE_CHECKING, Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

MAX_ARMS = 30
MAX_CELLS = 60  # arms × subgroups
MAX_PATIENTS = 200_000
MAX_LOOKS = 2_000
MAX_TRIALS = 100_000_000
MAX_SCENARIOS = 1_000
MAX_DESIGNS = 100
MAX_BLOCK = 10_000
MAX_FILE_BYTES = 1_000_000
MAX_CONDITIONS = 24  # over all decision rules of a design
MAX_COMPONENTS = 12  # of one mixture prior, the robust one included
MAX_PIECES = 24  # of a piecewise hazard or accrual rate, and categories of an ordinal outcome

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Probability = Annotated[float, Field(ge=0, le=1)]
OpenProbability = Annotated[float, Field(gt=0, lt=1)]
Patients = Annotated[int, Field(ge=1, le=MAX_PATIENTS)]


class UnsoundError(Exception):
    """A value was needed whose fault is already reported. A loaded protocol never raises this."""


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def given(self, key: str) -> bool:
        """Whether the file states this key, as against leaving it to its default."""
        return key in self.model_fields_set

    def without(self, *faulty: str) -> Self:
        """A copy in which reading these keys raises UnsoundError, so that one fault does not breed others."""
        copy = self.model_copy(update=dict.fromkeys(faulty))
        for key in faulty:
            del copy.__dict__[key]
        return copy

    if not TYPE_CHECKING:  # a type checker would take this to allow any attribute

        def __getattr__(self, name: str) -> object:
            raise (UnsoundError if name in self.model_fields_set else AttributeError)(name)
