"""A team with scripted models, in this process. Work happens when a test asks for it, one job at a time."""

from dataclasses import replace

from django.db import connection
from django.test import Client

from benchmarks.data import datasets
from evolution.control import comparisons, runs
from evolution.models import Run
from evolution.settings import Settings
from formats import read_files
from formats.base import Options
from formats.source import files_in
from programs import catalogue
from programs.models import Program
from providers import keys
from providers.billing.caps import Caps
from providers.billing.db_thread import on_db_thread
from providers.choices import Cast, choose
from providers.models import Connection, Price
from teams.models import Membership, Role, Team, User
from tests.scripted.models import NOTES, jsonl, rows
from workers.runner import Runner

KEY = "sk-marker-7f3a9c1e5b2d8046"


def contents_of(records, name="data.jsonl", **options):
    data = records if isinstance(records, bytes) else (records if isinstance(records, str) else jsonl(records)).encode()
    return read_files(files_in([(name, data)], options.get("encoding", "")), Options(**options))


class World:
    def __init__(self, server, name="default"):
        self.server, self.script = server, server.respond
        self.team = Team.objects.create(name=name)
        self.owner = self.person(f"{name}-admin", Role.ADMIN)
        self.connection = Connection.objects.create(
            team=self.team, name="scripted", base_url=server.url, encrypted_key=keys.encrypt(KEY)
        )
        self.agent, self.reflector = (choose(self.team, self.connection, name) for name in ("agent", "reflector"))
        self.embedder = choose(self.team, self.connection, "embedder", {"embedding": True})
        self.cast = Cast(self.agent, self.reflector, None, self.embedder)
        self.runner = Runner(slots=4)

    def close(self):
        on_db_thread(lambda: connection.close())

    def person(self, name, role=Role.MEMBER):
        user = User.objects.create_user(name)
        Membership.objects.create(team=self.team, user=user, role=role)
        return user

    def client(self, user=None):
        client = Client()
        client.force_login(user or self.owner, "django.contrib.auth.backends.ModelBackend")
        return client

    def price(self, dollars_a_million=1.0):
        for model in ("agent", "reflector", "embedder"):
            Price.objects.create(
                team=self.team,
                connection=self.connection,
                model=model,
                input=dollars_a_million,
                output=dollars_a_million,
            )

    def dataset(self, records=None, name="houses", **options):
        """It is scored without a judge unless a scorer is named, so that a case costs the calls of its program."""
        contents = contents_of(rows() if records is None else records, **options)
        if contents.scorer == "auto" and "scorer" not in options:
            contents = replace(contents, scorer="token-f1")
        return datasets.store(self.team, name, contents)

    def program(self, source=NOTES, name="notes"):
        return catalogue.keep(Program(team=self.team, name=name, title=name.capitalize(), source=source))

    def plan(self, dataset=None, *, seeds=None, cast=None, caps=None, external=False, preset="quick", **settings):
        settings = Settings.of(preset, **{"generations": 2, "static": 16, "rotating": 3, "confirm": 0, **settings})
        return runs.RunPlan(
            dataset or self.dataset(rows(1, 10)),
            settings,
            cast or self.cast,
            external,
            caps or Caps(),
            seeds or [self.program()],
        )

    def start(self, *arguments, **options):
        return runs.start(self.plan(*arguments, **options), self.owner)

    def evolve(self, *arguments, **options):
        return self.drain(self.start(*arguments, **options))

    def evaluate(self, source=NOTES, dataset=None, *, split="all", cast=None, **options):
        program = source if isinstance(source, Program) else self.program(source)
        plan = comparisons.ComparisonPlan(
            [program], [dataset or self.dataset()], cast or self.cast, split, **{"cases": None, **options}
        )
        comparison = comparisons.start(plan, self.owner)
        self.drain()
        return comparison.evaluations.get()

    def drain(self, run=None, jobs=10_000):
        for _ in range(jobs):
            job = self.runner.claimable().order_by("-conductor", "pk").first()
            if job is None:
                break
            self.runner.perform(job.pk)
        failed = self.runner.claimable().model.objects.filter(failures__gt=0)
        assert not failed.exists(), f"{failed.first()} raised; see the log"
        return run and Run.objects.get(pk=run.pk)

    def requests(self, kind):
        marks = {"extract": "<episode", "query": "<request>", "answer": "<memory>", "reflect": "# Your reply"}
        calls = [call for call in self.server.calls if call.route != "embeddings"]
        return [
            call.text
            for call in calls
            if marks[kind] in call.text and (kind == "reflect" or marks["reflect"] not in call.text)
        ]


def outcome(run):
    """All that must be the same when a run is repeated."""
    rows = run.candidates.order_by("number", "pk")
    test = run.verdict
    return [
        (c.number, c.parent and c.parent.number, c.program.source, c.status, c.score) for c in rows
    ], test and test.stored_gain
