"""Connecting to a Ray cluster that exists, and to no other address."""

import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import urlsplit

from fmu_env.workers.ray_actor import ClusterError
from fmu_env.workers.ray_hosts import Cluster

CONNECT_SECONDS = 10.0
LOOK_UP_ADDRESS = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"


@contextmanager
def connected(address: str) -> Iterator[Cluster]:
    """With "auto", a connection that the program has already is used, and stays."""
    ray = _import_ray()
    if is_ours := not ray.is_initialized():
        _connect(ray, (os.environ.get("RAY_ADDRESS") or address) if address == "auto" else address)
    elif address != "auto":
        raise ClusterError('This program is connected to Ray already. To use that cluster, give "auto".')
    try:
        with closing(Cluster(ray)) as cluster:
            yield cluster
    finally:
        if is_ours:
            ray.shutdown()


def _import_ray() -> Any:
    """To replace "localhost" by this machine's address, Ray would connect a socket to a public DNS server.

    It reads the variable that stops this as it is imported, on Linux too.
    """
    is_given = LOOK_UP_ADDRESS in os.environ
    os.environ.setdefault(LOOK_UP_ADDRESS, "0")
    try:
        import ray
    except ImportError:
        raise ClusterError('A cluster needs Ray, which is an extra: pip install "fmu-env[ray]"') from None
    finally:
        if not is_given:
            del os.environ[LOOK_UP_ADDRESS]
    return ray


def _connect(ray: Any, address: str) -> None:
    if address != "auto":
        _knock(address)
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except Exception as error:  # Ray has no one class for a wrong version, token or address.
        ray.shutdown()
        raise ClusterError(
            f"The Ray cluster at {address} cannot be used: {str(error).rstrip('.')}. This machine must be"
            " one of its nodes, unless the address starts with ray://."
        ) from None
    finally:
        if on_terminate is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)


def _knock(address: str) -> None:
    """Ray tries a dead address for minutes, and takes some words as a wish to start a cluster."""
    try:
        parts = urlsplit(address if "://" in address else f"ray://{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port and parts.scheme == "ray"):
        raise ClusterError(
            f"'{address}' is no address of a cluster. Give HOST:PORT, ray://HOST:PORT or auto."
        )
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except OSError as error:
        raise ClusterError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
