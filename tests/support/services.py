"""Real Redis, PostgreSQL, OpenSearch and S3 servers on loopback. A test may restart them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import psycopg
import redis
import requests

from tests.support.limner import kill_process_tree, wait_until

# PostgreSQL and OpenSearch refuse to run as root.
UNPRIVILEGED_USER_OPTIONS = (
    {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
)
NON_EPHEMERAL_PORTS = range(21000, 32768)
PORT_RESERVATIONS = []


def find_executable(name):
    path = shutil.which(name)
    assert path, f"{name} is not on PATH; `make test-services` installs it"
    return path


def reserve_port():
    """Return a port that stays free until a server binds it, and while that server restarts.

    Binding port 0 is not enough: the system may assign that number to another socket.
    """
    for port in NON_EPHEMERAL_PORTS:
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            # An open UDP socket on the same port marks it as reserved for other test runs.
            reservation.bind(("127.0.0.1", port))
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            reservation.close()
        else:
            PORT_RESERVATIONS.append(reservation)
            return port
    raise AssertionError("no port is free")


class Service:
    """A server process. Subclasses implement `build_command` and `is_responding`."""

    stop_signal = signal.SIGKILL

    def __init__(self):
        self.port, self.process, self.environment = reserve_port(), None, {}
        self.directory = Path(tempfile.mkdtemp(prefix="limner-test-"))
        self.directory.chmod(0o777)

    def __enter__(self):
        self.prepare_directory()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.directory, ignore_errors=True)

    def prepare_directory(self):
        pass

    def start(self):
        with (self.directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                list(map(str, self.build_command())),
                cwd=self.directory,
                env=os.environ | self.environment,
                stdout=log,
                stderr=log,
                **UNPRIVILEGED_USER_OPTIONS,
            )
        wait_until(self._is_ready, 180)

    def _is_ready(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()[-3000:]
        with suppress(OSError, redis.RedisError, psycopg.Error):
            return self.is_responding()
        return False

    def stop(self):
        if self.stop_signal == signal.SIGKILL:
            kill_process_tree(self.process)
        else:
            self.process.send_signal(self.stop_signal)
            self.process.wait(60)


class Redis(Service):
    """Redis without persistence: it is empty after every start."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def build_command(self):
        return [
            find_executable("redis-server"),
            "--bind",
            "127.0.0.1",
            "--port",
            self.port,
            "--save",
            "",
        ]

    def is_responding(self):
        return redis.Redis.from_url(self.url).ping()


class Postgres(Service):
    stop_signal = signal.SIGQUIT

    def __init__(self, *options):
        super().__init__()
        self.options = options

    def prepare_directory(self):
        command = [
            find_executable("initdb"),
            "-D",
            self.directory / "data",
            "-U",
            "limner",
            "-E",
            "UTF8",
            "--no-sync",
        ]
        subprocess.run(
            command,
            check=True,
            capture_output=True,
            cwd=self.directory,
            **UNPRIVILEGED_USER_OPTIONS,
        )

    def build_command(self):
        return [
            find_executable("postgres"),
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            self.port,
            "-k",
            "",
            *self.options,
        ]

    def get_url(self, database="postgres"):
        return f"postgresql://limner@127.0.0.1:{self.port}/{database}"

    def is_responding(self):
        psycopg.connect(self.get_url()).close()
        return True

    def create_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.get_url(name)


class OpenSearch(Service):
    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def prepare_directory(self):
        """Create a home directory of symbolic links, since OpenSearch writes into its home."""
        home = self.directory / "home"
        install_directory = Path(find_executable("opensearch")).resolve().parents[1]
        shutil.copytree(install_directory / "bin", home / "bin")
        shutil.copytree(install_directory / "config", home / "config")
        for entry in install_directory.iterdir():
            if entry.name not in ("bin", "config", "logs", "data"):
                (home / entry.name).symlink_to(entry)
        for name in ("plugins", "logs"):
            (home / name).mkdir(exist_ok=True)
        for path in (home, *(home / "config").rglob("*"), home / "config", home / "logs"):
            path.chmod(0o777)
        java = next(Path(find_executable("opensearch")).parents[1].glob("lib/jvm"), None)
        # The optimizing JIT compiler costs more than it saves in a short-lived process.
        jit_options = "-XX:TieredStopAtLevel=1 -XX:-UseG1GC -XX:+UseSerialGC"
        self.environment = {"OPENSEARCH_JAVA_OPTS": f"-Xms512m -Xmx512m {jit_options}"}
        self.environment |= {"OPENSEARCH_JAVA_HOME": str(java)} if java else {}

    def build_command(self):
        options = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": reserve_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        return [
            self.directory / "home/bin/opensearch",
            *(f"-E{key}={value}" for key, value in options.items()),
        ]

    def is_responding(self):
        return requests.get(f"{self.url}/_cluster/health?wait_for_status=yellow", timeout=40).ok


class S3(Service):
    @property
    def client_environment(self):
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ACCESS_KEY_ID": "limner",
            "AWS_SECRET_ACCESS_KEY": "for-the-tests",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def build_command(self):
        self.environment = self.client_environment
        ports = [
            f"-{part}.port{kind}={self.port if (part, kind) == ('s3', '') else reserve_port()}"
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        ]
        server_options = [
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-dir=.",
            "-s3",
            "-master.volumeSizeLimitMB=64",
        ]
        feature_options = ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=100"]
        return [find_executable("weed"), "server", *server_options, *ports, *feature_options]

    def is_responding(self):
        return requests.get(f"http://127.0.0.1:{self.port}/status", timeout=5).ok

    def create_bucket(self):
        import s3fs

        variables, name = self.client_environment, f"test-{uuid.uuid4().hex}"
        key, secret = variables["AWS_ACCESS_KEY_ID"], variables["AWS_SECRET_ACCESS_KEY"]
        self.files = s3fs.S3FileSystem(
            endpoint_url=variables["AWS_ENDPOINT_URL"],
            key=key,
            secret=secret,
            use_listings_cache=False,
        )
        self.files.mkdir(name)
        return f"s3://{name}"


class ImageServer(Service):
    """lighttpd, which serves its directory as static files and, under `/iiif`, through IIPImage."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def build_command(self):
        (self.directory / "lighttpd.conf").write_text(f"""
            server.document-root = "{self.directory}"
            server.bind = "127.0.0.1"
            server.port = {self.port}
            server.modules = ("mod_fastcgi")
            fastcgi.server = ("/iiif" => ((
                "socket" => "{self.directory}/iip.socket",
                "bin-path" => "/usr/lib/iipimage-server/iipsrv.fcgi",
                "bin-environment" => ("FILESYSTEM_PREFIX" => "{self.directory}/",
                                      "URI_MAP" => "iiif=>IIIF"),
                "check-local" => "disable",
                "max-procs" => 1,
            )))
        """)
        return [find_executable("lighttpd"), "-D", "-f", "lighttpd.conf"]

    def is_responding(self):
        return requests.get(f"{self.url}/lighttpd.conf", timeout=5).ok
