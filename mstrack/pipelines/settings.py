"""The settings of a tracking run, and their TOML file."""

import difflib
import reprlib
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mstrack.io.tables import read_text
from mstrack.tracking.parameters import Preset
from mstrack.ui.drawing import DEFAULT_TRAIL_LENGTH
from mstrack.video.writer import DEFAULT_CRF

MAX_BYTES = 1_000_000


class Settings(BaseModel):
    """Tracking and output settings. `configs/default.toml` documents each field."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    preset: Preset = "robust"
    adapt_size: bool = True
    masks: bool = False
    fps: float | None = Field(default=None, gt=0, le=100_000)
    trail: int = Field(default=DEFAULT_TRAIL_LENGTH, ge=0, le=100_000)
    captions: bool = True
    crf: int = Field(default=DEFAULT_CRF, ge=1, le=51)  # 0 is lossless, in a profile that many players lack

    @classmethod
    def load(cls, path: Path | None = None, **overrides: Any) -> Self:
        """Return the defaults, overridden by the TOML file at `path` and then by the `overrides` that are not None."""
        file_values: dict[str, Any] = {}
        if path is not None:
            text = read_text(path, MAX_BYTES)
            try:
                file_values = tomllib.loads(text)
            except (ValueError, RecursionError) as error:
                raise ValueError(f"{path} is not TOML: {error}") from None
        explicit_values = {name: value for name, value in overrides.items() if value is not None}
        values = {name.lower().replace("-", "_"): value for name, value in file_values.items()} | explicit_values
        if isinstance(values.get("preset"), str):
            values["preset"] = values["preset"].strip().lower()
        try:
            return cls(**values)
        except ValidationError as error:
            first_error = error.errors()[0]
            name = str(first_error["loc"][0])
            prefix = "" if name in explicit_values else f"{path}: "
            if first_error["type"] != "extra_forbidden":
                raise ValueError(
                    f"{prefix}{name} cannot be {reprlib.repr(first_error['input'])}. {first_error['msg']}"
                ) from None
            choices = difflib.get_close_matches(name, cls.model_fields, 1) or cls.model_fields
            raise ValueError(f"{prefix}unknown setting {name!r}: did you mean {', '.join(choices)}?") from None


def resolve_settings(settings: Settings | None, masks: bool | None) -> Settings:
    """Return `settings` or the defaults, overridden by `masks` unless it is None."""
    settings = settings or Settings()
    return settings if masks is None else settings.model_copy(update={"masks": bool(masks)})
