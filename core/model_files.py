"""Open a model file, or say in the user's words why not."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..models.about import BUNDLED, UnreadableModelError, read_about
from .errors import ModelError

if TYPE_CHECKING:
    from ..models.file import StoredModel


def model_path(model: str | None) -> Path:
    return Path(model).expanduser() if model else BUNDLED


def architecture_of(model: str | None) -> str:
    with reading(model_path(model)):
        return str(read_about(model_path(model))["architecture"])


def open_model(model: str | None) -> StoredModel:
    """A copy of the caller's own, on the CPU."""
    from ..models.file import load_model

    with reading(model_path(model)):
        return load_model(model_path(model))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ModelError(f"The model at {path} cannot be opened: {error}") from error
    except UnreadableModelError as error:
        raise ModelError(f"The model at {path} {error}.") from error
