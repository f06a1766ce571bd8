"""Mstar as a user runs it: real processes on a home of their own, and in the team server's mode a database too."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

from tests.scripted.models import NOTES, jsonl, rows

ROOT = Path(__file__).parents[1]
SMALL = ("--preset", "quick", "--static", "16", "--rotating", "3")


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return result


class Installation:
    def __init__(self, folder, server, *, team_server=True):
        folder.mkdir(exist_ok=True)
        self.folder, self.server, self.processes = folder, server, []
        self.data, self.notes = folder / "houses.jsonl", folder / "notes.py"
        self.command = [sys.executable, ROOT / "manage.py"]
        self.data.write_text(jsonl(rows()))
        self.notes.write_text(NOTES)
        self.env = {
            name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "MSTAR_SECRET_KEY")
        }
        self.env |= {
            "MSTAR_HOME": str(folder / "home"),
            "MSTAR_PATIENCE": "2",
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "sk-marker-7f3a9c1e5b2d8046",
        }
        self.env |= {
            "MSTAR_AGENT_MODEL": "agent",
            "MSTAR_REFLECTOR_MODEL": "reflector",
            "MSTAR_EMBEDDING_MODEL": "embedder",
        }
        self.database = (
            f"mstar_{secrets.token_hex(6)}" if team_server and os.environ.get("MSTAR_TEST_DATABASE_URL") else ""
        )
        if self.database:
            self._administer(f"CREATE DATABASE {self.database}")
            address = urlsplit(os.environ["MSTAR_TEST_DATABASE_URL"])._replace(path=f"/{self.database}").geturl()
            redis = f"{os.environ['MSTAR_TEST_REDIS_URL']}/{os.environ.get('PYTEST_XDIST_WORKER', 'gw0')[2:]}"
            self.env |= {"DATABASE_URL": address, "REDIS_URL": redis, "MSTAR_SECRET_KEY": secrets.token_urlsafe(50)}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for process in self.processes:
            process.kill()
            process.wait()
            process.stdout.close()
        if self.database:
            self._administer(f"DROP DATABASE {self.database} WITH (FORCE)")

    def spawn(self, *arguments, **env):
        command = [*self.command, *map(str, arguments)]
        with (self.folder / "log").open("a") as log:
            self.processes.append(
                subprocess.Popen(
                    command,
                    cwd=self.folder,
                    env=self.env | env,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    text=True,
                )
            )
        return self.processes[-1]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def run(self, *arguments, status=0, **env):
        process = self.spawn(*arguments, "--json", **env)
        output = process.communicate()[0]
        assert process.returncode == status, output + self.log
        return json.loads(output)

    def evolve(self, *arguments, **options):
        return self.run("evolve", "--dataset", self.data, "--from", self.notes, *SMALL, *arguments, **options)

    def up(self, *arguments, **env):
        """Returns the process, and sets `link` and `url`."""
        process = self.spawn(
            "up",
            "--no-browser",
            *(arguments or ("--no-sample",)),
            *["--port", "0"] * ("--port" not in arguments),
            **env,
        )
        self.link = next((found[0] for line in process.stdout if (found := re.search(r"https?://\S+", line))), None)
        assert self.link, self.log
        self.url = self.link.partition("/sign-in")[0]
        return process

    def api(self, path, body=None):
        if not hasattr(self, "token"):
            self.token = self.run("token")["token"]
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        request = urllib.request.Request(
            f"{self.url}/api/v1{path}", None if body is None else json.dumps(body).encode(), headers
        )
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)

    def interrupt(self, process, how=signal.SIGINT):
        process.send_signal(how)
        return process.communicate(timeout=60)[0]

    def _administer(self, sql):
        import psycopg

        with psycopg.connect(os.environ["MSTAR_TEST_DATABASE_URL"], autocommit=True) as connection:
            connection.execute(sql)


def scores(report):
    """All that must be the same when a run is repeated, whatever its number."""
    programs = [(each["generation"], each["title"], each["status"], each["score"]) for each in report["programs"]]
    return programs, {name: report["test"][name] for name in ("baseline", "best", "gain", "low", "high", "cases")}
