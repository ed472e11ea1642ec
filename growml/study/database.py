"""The database that holds studies, and the folder of their files. This does not import Optuna."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from sqlalchemy import Engine, create_engine, inspect, make_url, text
from sqlalchemy.exc import DBAPIError, SQLAlchemyError

from growml.defaults import STUDIES_FOLDER
from growml.errors import GrowmlError

DEFAULT_STORAGE = f"sqlite:///{STUDIES_FOLDER}/studies.db"
PATIENCE_SECONDS = {"sqlite": {"timeout": 60}, "postgresql": {"connect_timeout": 10}}


class Database:
    def __init__(self, url: str | None) -> None:
        try:
            self.address = make_url(url or DEFAULT_STORAGE)
        except (SQLAlchemyError, ValueError):
            # The text is not repeated, because it may hold a password.
            raise GrowmlError("The storage must be a URL, such as sqlite:///studies.db.") from None
        if "@" in f"{self.address.host}{self.address.database}" and self.address.password:
            raise GrowmlError("Write an @ in the storage's password as %40.")
        self.kind = self.address.get_backend_name()
        if self.kind not in PATIENCE_SECONDS or self.address.database in (None, "", ":memory:"):
            raise GrowmlError("The storage must be sqlite:///FILE or postgresql://HOST/DATABASE.")
        name = Path(str(self.address.database))
        self.file = name if self.kind == "sqlite" else None
        beside = self.file.parent if self.file else Path(STUDIES_FOLDER)
        self.folder = beside.absolute() / f"{name.stem}-files"
        self.artifacts = self.folder / "artifacts"
        self.engine_options = {"connect_args": PATIENCE_SECONDS[self.kind], "pool_pre_ping": True}

    def __str__(self) -> str:
        """Without the password, which may also be in the query."""
        return str(self.address.set(query={}))

    @cached_property
    def engine(self) -> Engine:
        try:
            return create_engine(self.address, **self.engine_options)
        except ImportError as error:
            raise GrowmlError(
                f"{self} needs the package {error.name}. Install growml with its 'cluster' extra."
            ) from None

    @property
    def has_studies(self) -> bool:
        if self.file and not self.file.exists():
            return False
        return inspect(self.engine).has_table("trial_system_attributes")

    def rows(self, query: str, **values: object) -> list[tuple[Any, ...]]:
        with self.engine.connect() as connection:
            return [tuple(row) for row in connection.execute(text(query), values)]

    @contextmanager
    def claimed(self, name: str, wait: bool = False) -> Iterator[None]:
        """Keeps other processes from claiming the name. A claim ends when its process does."""
        busy = GrowmlError(f"The study '{name}' is being run by another process. Stop that first.")
        key = zlib.crc32(name.encode())
        if self.file:
            try:
                lock = FileLock(self.folder / f"locks/{key}").acquire(blocking=wait)
            except Timeout:
                raise busy from None
            with lock:
                yield
            return
        function = "pg_advisory_lock" if wait else "pg_try_advisory_lock"
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            connection.detach()  # so that closing it ends the session, and the lock with it
            if connection.scalar(text(f"SELECT {function}(:key)"), {"key": key}) is False:
                raise busy
            yield


@contextmanager
def connected(url: str | None) -> Iterator[Database]:
    """Reports the database's failures, which Optuna wraps in its own, by their cause."""
    database = Database(url)
    try:
        yield database
    except Exception as error:
        failure = error if isinstance(error, SQLAlchemyError) else error.__cause__
        if not isinstance(failure, SQLAlchemyError):
            raise
        cause = str(failure.orig if isinstance(failure, DBAPIError) else failure).partition("\n")[0]
        raise GrowmlError(f"Cannot use the storage {database}: {cause}") from None
    finally:
        if "engine" in vars(database):
            database.engine.dispose()
