"""A PostgreSQL and a Redis of one's own, on loopback. `python -m tests.servers COMMAND` runs a command beside them."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

from tests.installation import until


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def pgbouncer(url, sessions):
    """Yield the address of the same database behind a PgBouncer in transaction mode, which has so many sessions."""
    server, port = urlsplit(url), free_port()
    with tempfile.TemporaryDirectory(prefix="mstar-pgbouncer-") as folder:
        user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if user:
            shutil.chown(folder, user)
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(
            f"[databases]\n* = host={server.hostname} port={server.port} user={server.username}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = transaction\ndefault_pool_size = {sessions}\nserver_round_robin = 1\n"
        )
        settings.chmod(0o644)
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        with subprocess.Popen([program, "--quiet", settings], user=user) as process:
            try:
                until(lambda: listening(port))
                yield f"postgresql://{server.username}@127.0.0.1:{port}{server.path}"
            finally:
                process.kill()


class Servers:
    def __enter__(self):
        self.folder, self.postgres_port, self.redis_port = (
            Path(tempfile.mkdtemp(prefix="mstar-servers-")),
            free_port(),
            free_port(),
        )
        self.user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self._postgres("initdb", "--auth=trust", "--username=mstar", "--encoding=UTF8", "--no-sync")
        self.control_postgres("start")
        self.start_redis()
        self.env = {
            "MSTAR_TEST_DATABASE_URL": f"postgres://mstar@127.0.0.1:{self.postgres_port}/postgres",
            "MSTAR_TEST_REDIS_URL": f"redis://127.0.0.1:{self.redis_port}",
        }
        return self

    def __exit__(self, *exception):
        self.stop_redis()
        self.control_postgres("stop")
        shutil.rmtree(self.folder)

    def control_postgres(self, action):
        options = (
            f"-p {self.postgres_port} -k {self.folder} -c listen_addresses=127.0.0.1 -c fsync=off -c "
            "max_connections=300"
        )
        self._postgres("pg_ctl", action, "--wait", "--mode=fast", "--log", self.folder / "log", "-o", options)

    def start_redis(self):
        command = ["redis-server", "--port", str(self.redis_port), "--bind", "127.0.0.1", "--save", ""]
        self.redis = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        until(lambda: listening(self.redis_port))

    def stop_redis(self):
        self.redis.kill()
        self.redis.wait()

    def _postgres(self, program, *arguments):
        path = shutil.which(program) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{program}"))
        subprocess.run(
            [path, "-D", self.folder / "data", *arguments],
            user=self.user,
            cwd=self.folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )


if __name__ == "__main__":
    with Servers() as servers:
        status = subprocess.run(sys.argv[1:], env=os.environ | servers.env, check=False).returncode
    sys.exit(status)
