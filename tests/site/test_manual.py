"""What the manual tells people to type must work."""

import re
import shlex

import pytest
from django.core.management import load_command_class

from programs.trial import vet
from tests.installation import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def commands():
    lines = (line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines())
    typed = (shlex.split(re.split(" [<>] ", line)[0], comments=True) for line in lines)
    ours = (words[1:] for words in typed if words[0] in ("mstar", "./run"))
    return [words for words in ours if words and not re.fullmatch(r"test|install(-\w+)?", words[0])]


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_a_command_has_the_options_that_the_manual_gives_it(words):
    _, unknown = load_command_class("mstar_site", words[0]).new_parser(words[0]).parse_known_args(words[1:])
    assert unknown == []


@pytest.mark.parametrize("name", [file.stem for file in sorted(ROOT.glob("mstar_site/management/commands/[a-z]*.py"))])
def test_the_reference_names_every_flag(name):
    named = {*re.findall(r"--[a-z-]+", (ROOT / "docs" / "commands.md").read_text()), "--help", "--team", "--json"}
    actions = load_command_class("mstar_site", name).new_parser(name)._actions
    flags = [action.option_strings for action in actions if action.option_strings]
    assert [spellings for spellings in flags if named.isdisjoint(spellings)] == []


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def test_every_link_leads_somewhere():
    broken = []
    for page in PAGES:
        for path, _, anchor in (link.partition("#") for link in re.findall(r"\]\(([^):]+)\)", page.read_text())):
            target = page.parent / path if path else page
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
            if not target.exists() or anchor not in ["", *map(anchor_of, headings)]:
                broken.append((page.name, path, anchor))
    assert broken == []


def test_the_example_program_passes_its_checks():
    assert vet(blocks(ROOT / "docs" / "programs.md", "python")[0]).findings == ()


def test_models_are_named_in_the_readme_alone():
    assert [page.name for page in PAGES if re.search(r"_MODEL=[a-z]+-\d", page.read_text())] == ["README.md"]


def test_from_the_example_table_to_a_package_of_the_best_program(site):
    loaded = site.spawn("load", ROOT / "examples" / "tickets.csv").communicate()[0]
    assert "4 scopes, 12 episodes, 12 cases" in loaded
    assert "Too few cases" in loaded
    site.notes.write_text(site.notes.read_text().replace("KEEP = 3", "KEEP = 1"))
    report = site.run(
        "evolve", "--dataset", "tickets", "--from", site.notes, "--generations", "1", "--scorer", "token-f1"
    )
    assert site.run("export", "best", "--to", "evolved")["ok"]
    assert report["best"] == "r1-g1"
    assert "KEEP = 4" in next(site.folder.glob("evolved/**/program.py")).read_text()
    assert "Yours include: r1-g1" in site.run("lint", "r1-g7", status=1)["error"]
