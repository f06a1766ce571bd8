"""Work of every kind is interleaved with forgettings. No word of a forgotten customer is ever found again."""

import random
import re
import zipfile

import pytest
from django.apps import apps
from django.conf import settings

from benchmarks.data import datasets, forgotten, staging
from benchmarks.models import Dataset, Episode
from intake import forgetting, loading, uploads
from intake.drafting import running
from mstar_site.operations import backups
from providers.billing.caps import Caps
from tests.scripted.models import jsonl, keep_more
from tests.world import contents_of

pytestmark = pytest.mark.searches


class Killed(BaseException):
    pass


class Team:
    """Each customer's name is a marker, and so is a word in all that they say before they are forgotten."""

    def __init__(self, world, draw, folder, monkeypatch):
        self.world, self.draw, self.folder, self.monkeypatch = world, draw, folder, monkeypatch
        self.customers = ["customer0x", "customer1x", "customer2x", "customer3x"]
        self.said, self.exports, self.gone = [], [], []
        for customer in self.customers * 4:
            self.say(customer)
        world.script.reflect = self.reflect

    def reflect(self, brief):
        """Its diagnosis retells what it read, and quotes no sentence."""
        words = " or ".join(sorted(set(re.findall(r"secret\dx|customer\dx", brief))))
        return keep_more(brief).replace("Old notes are dropped.", f"It loses {words}.")

    def say(self, customer):
        """The first customer's records have no time, and the second's have no id either."""
        number, secret = len(self.said), customer.replace("customer", "secret")
        episode = {"scope": customer, "id": f"e{number}", "text": f"The parcel{number} is in the {secret}."}
        case = {"scope": customer, "question": f"Where is the parcel{number}?", "answer": secret}
        if customer == "customer1x":
            del episode["id"]
        elif customer != "customer0x":
            episode["time"], case["evidence"] = f"2020-01-01T00:{number // 2:02}", [episode["id"]]
        self.said += [episode, case]

    def export(self):
        """An earlier export, or a new one, in which a conversation has grown by a line."""
        if self.exports and self.draw.random() < 0.4:
            return self.draw.choice(self.exports)
        self.say(self.draw.choice([each for each in self.customers if each not in self.gone]))
        index = 2 * self.draw.randrange(len(self.said) // 2)
        self.said[index] = self.said[index] | {"text": self.said[index]["text"] + "\nThanks."}
        self.exports.append(list(self.said))
        return self.exports[-1]

    def load(self, append=False):
        target = loading.Target(self.world.team, self.draw.choice(["tickets", "chats"]), append, "token-f1")
        loading.load(contents_of(self.export(), scorer="token-f1"), target)

    def append(self):
        self.load(append=True)

    def killed_append(self):
        def die(*_):
            raise Killed

        self.exports.clear()
        with self.monkeypatch.context() as patched:
            patched.setattr(datasets, "require_newest", die)
            patched.setattr(staging, "discard", lambda ids: None)
            with pytest.raises(Killed):
                self.append()

    def upload(self):
        kept = [each for each in self.export() if each["scope"] not in self.gone]
        uploads.receive(self.world.team, self.world.owner, [("more.jsonl", jsonl(kept).encode())])

    def run(self):
        dataset = self.draw.choice(datasets.latest(self.world.team))
        if dataset.open_cases.count() >= 6 and dataset.sealed_count:
            run = self.world.start(dataset, generations=1, static=4, rotating=2)
            self.world.drain(run, jobs=self.draw.choice([8, 10_000]))

    def draft(self):
        running.start(self.draw.choice(datasets.latest(self.world.team)), self.world.agent, 3, Caps())
        self.world.drain()

    def back_up(self):
        backups.write(self.folder / "backup.zip")

    def forget(self):
        # The team can know undated text again only if it has seen it
        loading.load(contents_of(self.said, scorer="token-f1"), loading.Target(self.world.team, "chats", True))
        self.gone.append(self.draw.choice([each for each in self.customers if each not in self.gone]))
        assert self.gone[-1].encode() in self.stored()
        forgetting.forget(self.world.team, self.world.owner, self.gone[-1], confirmed=True)
        self.back_up()

    def stored(self):
        rows = repr([list(model._base_manager.values_list()) for model in apps.get_models()]).encode()
        files = [path for folder in (settings.MSTAR_HOME, self.folder) for path in folder.rglob("*") if path.is_file()]
        for path in filter(zipfile.is_zipfile, files):
            with zipfile.ZipFile(path) as archive:
                rows += b"".join(map(archive.read, archive.namelist()))
        return rows + b"".join(path.read_bytes() for path in files)

    def leaks(self):
        markers = [marker for each in self.gone for marker in (each, each.replace("customer", "secret"))]
        stored = self.stored() if markers else b""
        return [marker for marker in markers if marker.encode() in stored]


@pytest.mark.parametrize("seed", range(2))
def test_a_forgotten_marker_is_in_no_file_and_no_row(world, tmp_path, monkeypatch, seed):
    draw = random.Random(seed)
    team = Team(world, draw, tmp_path, monkeypatch)
    work = ["load", "append", "killed_append", "upload", "run", "draft", "back_up"]
    steps = ["load", *draw.sample(work, 7), "forget", *draw.sample(work, 7), "forget", *draw.sample(work, 3)]
    for number, step in enumerate(steps):
        getattr(team, step)()
        assert team.leaks() == [], steps[: number + 1]
    world.drain()
    assert team.leaks() == []
    chats = Dataset.objects.filter(name="chats").latest("version")
    assert {each.name for each in chats.scopes.all()} == {*team.customers} - {*team.gone}
    afterwards = {"scope": team.gone[0], "text": "I am back.", "time": str(forgotten.now())}
    loading.load(contents_of([*team.said, afterwards]), loading.Target(world.team, "chats", append=True))
    assert [each.text for each in Episode.objects.filter(scope__name=team.gone[0])] == ["I am back."]
