"""A throwaway PostgreSQL server on loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import duckdb

from harness import CONFIG, missing


class Server:
    def __init__(self, port, start, kill):
        self.start, self.kill = start, kill
        self.address = f"host=127.0.0.1 port={port} user=postgres"
        self.numbers = count()
        self.admin = duckdb.connect(config=CONFIG)
        self.admin.execute(f"ATTACH 'postgres:{self.address} dbname=postgres' AS server")

    def new_database(self):
        name = f"lake_{next(self.numbers)}"
        self.admin.execute(f"CALL postgres_execute('server', 'CREATE DATABASE {name}', use_transaction := false)")
        return f"postgres:{self.address} dbname={name}"


def programs():
    on_path = shutil.which("initdb")
    found = [Path(on_path).resolve()] if on_path else sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return found[-1].parent if found else missing("PostgreSQL")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running():
    folder, port = programs(), free_port()
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="lakeledger-postgres-") as data:

        def run(program, *arguments):
            command = [folder / program, "-D", data, *arguments]
            subprocess.run(command, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(data, user)
        run("initdb", "--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"

        def start():
            run("pg_ctl", "--wait", "--log", f"{data}/log", "-o", settings, "start")

        def kill():
            if Path(data, "postmaster.pid").exists():
                run("pg_ctl", "--mode=immediate", "stop")

        start()
        try:
            yield Server(port, start, kill)
        finally:
            kill()
