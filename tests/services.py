"""Real servers on loopback, and a real browser. Tests that lack one are skipped, except in CI."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "s3cret{word}"
QUIET_BROWSER = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
]


def program(name, *folders):
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)])):
        return Path(found).resolve()
    return lacking(f"{name} is not installed")


def lacking(reason):
    (pytest.fail if os.environ.get("GROWML_SKIP_NOTHING") else pytest.skip)(reason)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="session")
def postgres():
    """The URL of a new PostgreSQL server that asks for a password."""
    tools = program("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(tool, *arguments):
            command = [tools / tool, "--pgdata=data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=grower", "--pwfile=password", "--auth=scram-sha-256", "--no-sync")
        run("pg_ctl", "start", "--log=log", "-o", f"-h 127.0.0.1 -p {port} -k {folder}")
        yield f"postgresql://grower:{PASSWORD}@127.0.0.1:{port}/postgres"
        run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def page():
    """A tab in headless Chromium that loads only local addresses. `faults` lists the rest."""
    from playwright.sync_api import sync_playwright

    chromium = program("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET_BROWSER)
        tab = browser.new_page(viewport={"width": 1400, "height": 1000})
        tab.faults = []
        tab.on("pageerror", lambda error: tab.faults.append(error.message))

        def refuse(route):
            tab.faults.append(route.request.url)
            route.abort()

        tab.route(lambda url: url.startswith("http") and "//127.0.0.1:" not in url, refuse)
        yield tab
        browser.close()
