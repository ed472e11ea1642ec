"""optuna-dashboard, for this machine only: it has no login and can delete studies."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from socketserver import ThreadingMixIn
from urllib.parse import urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer, make_server
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import optuna_dashboard
from optuna.artifacts import FileSystemArtifactStore

from growml.errors import GrowmlError
from growml.study.database import connected
from growml.study.reading import require_studies
from growml.study.storage import optuna_storage

HOST = "127.0.0.1"


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True


class _QuietHandler(WSGIRequestHandler):
    def log_message(self, format: str, *values: object) -> None:
        pass


@contextmanager
def dashboard_server(storage: str | None = None, port: int = 8080) -> Iterator[WSGIServer]:
    """A server that is bound and waits for `serve_forever()`. Port 0 takes any free port."""
    with connected(storage) as database:
        require_studies(database)
        database.artifacts.mkdir(parents=True, exist_ok=True)
        with optuna_storage(database) as opened:
            app = optuna_dashboard.wsgi(opened, FileSystemArtifactStore(database.artifacts))
            try:
                server = make_server(HOST, port, _local_only(app), _Server, _QuietHandler)
            except (OSError, OverflowError) as error:
                raise GrowmlError(
                    f"Cannot listen on port {port}: {error}. Choose another."
                ) from None
            with server:
                yield server


def _local_only(app: WSGIApplication) -> WSGIApplication:
    """Refuses what a page from elsewhere can make the user's browser send."""

    def guarded(environment: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
        host = f"//{environment.get('HTTP_HOST', HOST)}"
        names = {urlsplit(each).hostname for each in (host, environment.get("HTTP_ORIGIN", host))}
        if names <= {HOST, "localhost"}:
            return app(environment, respond)
        respond("403 Forbidden", [("Content-Type", "text/plain")])
        return [f"Open the dashboard at {HOST}.".encode()]

    return guarded
