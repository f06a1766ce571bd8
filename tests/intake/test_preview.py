import pytest

from benchmarks.models import Dataset
from formats.tables.columns import FIELDS
from intake import uploads
from intake.preview import MEANINGS

TWO_HEADERS = "id,text\nkey,body\n1,One\n"


@pytest.fixture
def page(world, client):
    client.force_login(world.owner)

    def preview(data, posted=None):
        upload = uploads.receive(world.team, world.owner, [("a.csv", data.encode())])
        return client.post(f"/uploads/{upload.pk}/", {"name": "a", **(posted or {})}, follow=True).text

    return preview


@pytest.mark.parametrize(
    ("data", "control"),
    [
        ("Site,Remark\nnorth,One\n", 'href="#columns-1"'),
        ("id,text\n1,One\n1,Two\n", 'href="#columns-1"'),
        ("time,text\n03/04/2026,One\n", 'name="dates"'),
        ('id,text\n1,"One" more\n', 'name="quotes"'),
        ("time,text\n2026-04-03 10:00 BST,One\n", 'name="zone:BST"'),
        ("id,text\n1,One,Two\n", 'name="header:a.csv"'),
    ],
)
def test_advice_is_a_control_and_never_a_flag(page, data, control):
    shown = page(data)
    question = shown.partition("One question before")[2]
    assert control in question.partition("</section>")[0]
    assert " --" not in question.partition("</p>")[0]
    assert "notice error" not in shown


def test_columns_mapped_twice_or_left_out_are_shown(page):
    shown = page("Ref,text,Mood\nr1,One,calm\n", {"column:a.csv:id": "Ref", "column:a.csv:scope": "Ref"})
    assert "mapped more than once, to scope and id" in shown
    assert "1 column was left out: Mood." in shown


def test_another_header_row_forgets_the_columns_of_the_last(page, world):
    page(TWO_HEADERS, {"header:a.csv": 2, "shown-header:a.csv": 1, "column:a.csv:text": "text", "import": ""})
    world.drain()
    assert Dataset.objects.get(name="a").episode_count == 1


def test_a_table_is_offered_no_option_of_a_benchmark(page):
    fields = ('name="subset"', 'name="adversarial"')
    assert [field in page("text\nOne\n") for field in fields] == [False, False]
    assert [field in page("text\nOne\n", {"format": "beam"}) for field in fields] == [True, False]
    assert [field in page("text\nOne\n", {"format": "locomo"}) for field in fields] == [False, True]


def test_a_zone_is_given_on_the_page(page):
    assert "1 episode and 0 cases" in page("time,text\n2026-04-03 10:00 BST,One\n", {"zone:BST": "+1"})


def test_the_choice_above_a_column_replaces_what_was_shown(page, world):
    shown = {"column:a.csv:text": "Note", "column:a.csv:scope": "Customer"}
    chosen = {"use:a.csv": [":Customer", "", "text:Said: all"], "import": ""}
    page("Customer,Note,Said: all\nacme,One,Two\n", shown | chosen)
    world.drain()
    scope = Dataset.objects.get(name="a").scopes.get()
    assert scope.name != "acme"
    assert scope.episodes.get().text == "Two"
    assert MEANINGS.keys() == set(FIELDS)


def test_it_shows_turns_and_only_cases_that_will_be_open(page):
    data = 'text,question,answer,split\n"user: Hi\nassistant: Hello",,,\n,Hidden?,A,test\n,Plain?,B,train\n'
    stored = page(data).partition("as they will be stored")[2]
    assert '<dt>assistant</dt><dd class="text">Hello</dd>' in stored
    assert "Plain?" in stored
    assert "Hidden?" not in stored
