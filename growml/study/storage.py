"""Optuna's view of the database: creating and deleting studies."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import count

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages import RDBStorage

from growml.errors import GrowmlError
from growml.study.artifacts import Artifacts
from growml.study.database import Database, connected
from growml.study.reading import read_study, stored_specs
from growml.study.spec import FORMAT, KEY, StudySpec

# No study can have this name, so claiming it guards the schema and the choice of names.
CATALOGUE = "(catalogue)"


@contextmanager
def optuna_storage(database: Database) -> Iterator[RDBStorage]:
    """Creates the schema if need be, and turns Optuna's own logging down while it is open."""
    with database.claimed(CATALOGUE, wait=True):
        if database.file:
            # With a write-ahead log, the dashboard's reading never blocks a trial's writing.
            database.rows("PRAGMA journal_mode=WAL")
        else:
            database.rows("SELECT 1")  # fails with a clearer message than Optuna's
        url = database.address.render_as_string(hide_password=False)
        storage = RDBStorage(url, engine_kwargs=database.engine_options)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield storage
    finally:
        optuna.logging.set_verbosity(verbosity)
        storage.remove_session()
        storage.engine.dispose()


def free_name(database: Database, wanted: str | None) -> str:
    """Checks the wanted name, or else makes one up."""
    taken = set(stored_specs(database))
    if database.has_studies:
        # Another program's studies count too, but not the empty shell of a killed `create`.
        used = "SELECT DISTINCT study_name FROM studies JOIN {} USING (study_id)"
        for table in ("trials", "study_user_attributes"):
            taken |= {row[0] for row in database.rows(used.format(table))}
    if wanted is None:
        return next(name for number in count(1) if (name := f"study-{number}") not in taken)
    if not re.fullmatch(r"\w[\w.-]{0,99}", wanted):
        raise GrowmlError(f"'{wanted}' cannot name a study. Use letters, digits, '.', '-' and '_'.")
    if wanted in taken:
        raise GrowmlError(
            f"A study called '{wanted}' exists. Choose another name, or run "
            f"'growml study resume {wanted}' or 'growml study delete {wanted}'."
        )
    return wanted


def add_study(database: Database, storage: RDBStorage, wanted: str | None, spec: StudySpec) -> str:
    with database.claimed(CATALOGUE, wait=True):
        name = free_name(database, wanted)
        if name in optuna.get_all_study_names(storage):
            optuna.delete_study(study_name=name, storage=storage)
        study = optuna.create_study(
            study_name=name, storage=storage, directions=["maximize", "minimize"]
        )
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names(["val_accuracy", "params"])
        store_spec(storage, name, spec)
    return name


def store_spec(storage: RDBStorage, name: str, spec: StudySpec) -> None:
    document = {"format": FORMAT} | asdict(spec)
    storage.set_study_system_attr(storage.get_study_id_from_name(name), KEY, document)


def delete_study(name: str, storage: str | None = None) -> None:
    """Removes a study with its models and checkpoints."""
    with connected(storage) as database:
        study = read_study(database, name)
        with database.claimed(name), optuna_storage(database) as opened:
            optuna.delete_study(study_name=name, storage=opened)
            Artifacts(database, study.spec).remove_all(len(study.trials))
