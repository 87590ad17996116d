"""Fixtures, which pytest finds once this package is installed."""

from collections.abc import Iterator

import pytest

from ._client import Client
from .testing import Server


@pytest.fixture
def rondo_env() -> dict[str, str]:
    """More variables for the server and its workers, such as a webhook's secret. Override it to give some."""
    return {}


@pytest.fixture
def rondo_server(rondo_env: dict[str, str]) -> Iterator[Server]:
    """A `rondo serve` with no threads, for this test alone."""
    with Server(rondo_env) as server:
        yield server


@pytest.fixture
def rondo(rondo_server: Server) -> Iterator[Client]:
    """A client of rondo_server, which may do everything."""
    with Client(rondo_server.url) as client:
        yield client
