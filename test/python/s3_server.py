"""A throwaway S3 server on loopback: SeaweedFS, with one bucket and one key."""

import json
import secrets
import shutil
import subprocess
import time
from contextlib import contextmanager
from itertools import count

import duckdb

from harness import CONFIG, ROOT, literal, missing
from postgres_server import free_port

BUCKET = "lakes"
START_SECONDS = 120
# By default it listens on an outside address, and runs an Iceberg catalog on a fixed port.
FLAGS = [
    "-ip=127.0.0.1",
    "-ip.bind=127.0.0.1",
    "-s3.ip.bind=127.0.0.1",
    "-master.telemetry=false",
    "-master.peers=none",
    "-master.volumeSizeLimitMB=256",
    "-volume.max=32",
    "-volume.minFreeSpace=0",
    "-s3",
    "-s3.iam=false",
    "-s3.port.iceberg=0",
    "-s3.config=s3.json",
    "-dir=.",
    "-filer.localSocket=filer.sock",
    "-s3.localSocket=s3.sock",
]
PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


class Server:
    def __init__(self, folder):
        self.program = shutil.which("weed") or shutil.which(ROOT / "build/seaweedfs/bin/weed") or missing("SeaweedFS")
        self.folder, self.numbers, self.process = folder, count(), None
        numbers = set()
        while len(numbers) < len(PORTS):
            numbers.add(free_port())
        self.ports = dict(zip(PORTS, numbers, strict=True))
        key, password = "tests", secrets.token_hex()
        user = {"name": key, "credentials": [{"accessKey": key, "secretKey": password}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.access = f"""PROVIDER config, KEY_ID '{key}', SECRET '{password}', REGION 'us-east-1',
            ENDPOINT '127.0.0.1:{self.ports["s3.port"]}', URL_STYLE 'path', USE_SSL false"""
        self.secret_sql = f"LOAD httpfs; CREATE SECRET (TYPE s3, {self.access})"

    def new_folder(self):
        return f"s3://{BUCKET}/{next(self.numbers)}"

    def start(self):
        """Returns once a file can be written and read. An administrator's first upload makes the bucket."""
        command = [self.program, "server", *FLAGS, *(f"-{flag}={port}" for flag, port in self.ports.items())]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, env={}, stdout=log, stderr=log)
        probe, deadline = literal(f"s3://{BUCKET}/probe.csv"), time.monotonic() + START_SECONDS
        with duckdb.connect(config=CONFIG) as con:
            con.execute(f"{self.secret_sql}; SET http_retries = 0; SET http_timeout = 5")
            while True:
                try:
                    con.execute(f"COPY (FROM range(1000)) TO {probe}; SELECT sum(range) FROM read_csv({probe})")
                    return
                except duckdb.Error as error:
                    if self.process.poll() is not None or time.monotonic() > deadline:
                        raise RuntimeError((self.folder / "log").read_text()[-4000:]) from error
                    time.sleep(0.2)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()


@contextmanager
def running(folder):
    server = Server(folder)
    try:
        server.start()
        yield server
    finally:
        server.kill()
