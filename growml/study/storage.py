"""Where studies and their models are kept."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import RDBStorage
from sqlalchemy import make_url
from sqlalchemy.exc import SQLAlchemyError

from growml.defaults import STUDIES_FOLDER
from growml.errors import GrowmlError

DEFAULT_STORAGE = f"sqlite:///{STUDIES_FOLDER}/studies.db"
SQLITE_PATIENCE_SECONDS = 60


@contextmanager
def opened(url: str | None, create: bool) -> Iterator[RDBStorage]:
    """The database at `url`, with Optuna's own logging turned down while it is open."""
    storage = _connect(url or DEFAULT_STORAGE, create)
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield storage
    finally:
        optuna.logging.set_verbosity(verbosity)
        storage.remove_session()
        storage.engine.dispose()


def _connect(url: str, create: bool) -> RDBStorage:
    try:
        address = make_url(url)
    except (SQLAlchemyError, ValueError):
        # The text is not repeated, because it may hold a password.
        raise GrowmlError("The storage must be a URL, such as sqlite:///studies.db.") from None
    arguments = {}
    try:
        if address.get_backend_name() == "sqlite" and address.database:
            file = Path(address.database)
            if not create and not file.exists():
                raise GrowmlError(f"There are no studies in {file}. Run 'growml study create'.")
            file.parent.mkdir(parents=True, exist_ok=True)
            arguments = {"timeout": SQLITE_PATIENCE_SECONDS}
        return RDBStorage(url, engine_kwargs={"connect_args": arguments})
    except (SQLAlchemyError, StorageInternalError, ImportError, OSError) as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise GrowmlError(f"Cannot open the storage {address.set(query={})}: {cause}") from None


def models_folder(study: str) -> Path:
    return Path(STUDIES_FOLDER, study)


def free_name(wanted: str | None, storage: RDBStorage) -> str:
    """Checks the wanted name, or else makes one up. A name is also a folder's."""
    taken = set(optuna.get_all_study_names(storage))

    def is_free(name: str) -> bool:
        return name not in taken and not models_folder(name).exists()

    if wanted is None:
        return next(filter(is_free, (f"study-{number}" for number in count(1))))
    if not re.fullmatch(r"\w[\w.-]{0,99}", wanted):
        raise GrowmlError(f"'{wanted}' cannot name a study. Use letters, digits, '.', '-' and '_'.")
    if not is_free(wanted):
        raise GrowmlError(f"The name '{wanted}' is taken by another study. Choose another.")
    return wanted
