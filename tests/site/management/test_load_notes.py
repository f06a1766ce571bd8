from pathlib import Path

from mstar_site.management.commands.load import Command


def test_a_note_is_printed_once(world, tmp_path):
    paths = [tmp_path / folder / "notes.csv" for folder in ("a", "b")]
    for path in paths:
        path.parent.mkdir()
        path.write_text(f"Visits\ntext,mood\nAt {path.parent.name},calm\n")
    command = Command()
    command._team = world.team.name
    printed = command.run(command.new_parser("load").parse_args(list(map(str, paths)))).text
    assert printed.count("The row above it was skipped") == 1
    assert printed.count("left out: mood") == 1


def test_the_manual_has_every_flag():
    manual = (Path(__file__).parents[3] / "docs" / "commands.md").read_text()
    flags = [action.option_strings[-1] for action in Command().new_parser("load")._actions if action.option_strings]
    assert [flag for flag in flags if flag not in manual] == []
