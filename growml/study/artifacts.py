"""A study's files. Their names follow from the trial, so writing one twice leaves one."""

import io
import shutil
import zipfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from uuid import UUID, uuid5

from pydantic import TypeAdapter

from growml import files
from growml.errors import GrowmlError
from growml.events import History
from growml.model.folder import DESCRIPTION, WEIGHTS, check_free, write_files
from growml.study.database import Database, connected
from growml.study.reading import read_study
from growml.study.results import TrialResult
from growml.study.spec import StudySpec

MODEL = "model.zip"
PICTURE = "growth.svg"
HISTORY = "history.json"


class Artifacts:
    def __init__(self, database: Database, spec: StudySpec) -> None:
        self._folder = database.artifacts
        self._study = UUID(spec.id)
        # Holds the checkpoints of unfinished trials, and the data that workers share.
        self.work = database.folder / "work" / spec.id

    def path(self, number: int, name: str) -> Path:
        """Optuna's artifact store is one flat folder of UUIDs."""
        return self._folder / str(uuid5(self._study, f"{number}/{name}"))

    def write_model(self, number: int, model: Mapping[str, bytes]) -> None:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for name, content in model.items():
                archive.writestr(name, content)
        files.write_bytes(self.path(number, MODEL), buffer.getvalue())

    def read_model(self, number: int) -> dict[str, bytes]:
        try:
            with zipfile.ZipFile(self.path(number, MODEL)) as archive:
                return {name: archive.read(name) for name in (DESCRIPTION, WEIGHTS)}
        except (OSError, KeyError, zipfile.BadZipFile) as error:
            raise GrowmlError(
                f"The model of trial {number} is missing or damaged in {self._folder}. "
                "Export from the folder where the study ran, or retrain it with fit --from-study."
            ) from error

    def write_history(self, number: int, history: History) -> None:
        files.write_bytes(self.path(number, HISTORY), TypeAdapter(History).dump_json(history))

    def read_history(self, number: int) -> History | None:
        path = self.path(number, HISTORY)
        return TypeAdapter(History).validate_json(path.read_bytes()) if path.exists() else None

    def remove_all(self, trials: int) -> None:
        shutil.rmtree(self.work, ignore_errors=True)
        for number in range(trials):
            for name in (MODEL, PICTURE, HISTORY):
                self.path(number, name).unlink(missing_ok=True)


def export_best(
    name: str,
    out: str | PathLike[str],
    *,
    max_params: int | str | None = None,
    storage: str | None = None,
) -> TrialResult:
    """Saves the study's most accurate model within `max_params` to a new or empty folder."""
    check_free(Path(out))
    with connected(storage) as database:
        study = read_study(database, name)
    trial = study.best(max_params)
    write_files(Path(out), Artifacts(database, study.spec).read_model(trial.number))
    return trial
