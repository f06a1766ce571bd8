from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from ninja import File, Form, Query, Router, Status, UploadedFile

from benchmarks.data import datasets, health
from benchmarks.models import Case, Dataset
from deployments import forgetting
from formats.base import DATE_ORDERS, QUOTES, USERS, Options, header_rows_of
from formats.records import Unclear
from formats.source import files_in
from intake import loading, uploads
from mstar_runtime.masking import SECRETS
from mstar_site.api.access import Body, Id, Json, Text, caller, own
from mstar_site.api.paging import Page, Paging
from teams import audit
from teams.errors import Refused
from teams.models import Role

router = Router()


class Import(Body):
    name: Text = ""
    append: bool = False  # add to the dataset, and keep all that it has
    format: Text = ""
    mask: Text = SECRETS  # or personal, or none
    dates: Text = ""
    encoding: Text = ""
    scorer: Text = ""
    subset: Text = ""
    adversarial: bool = False
    columns: list[Text] = []  # each as field=header
    header_row: list[Text] = []  # N for every table, or table:N
    quotes: Text = ""
    users: Text = ""  # one or many, where a log names no user
    zones: list[Text] = []  # each as name=offset


class Forget(Body):
    scope: Text = ""
    episode: Text = ""  # left out, the whole scope goes
    dataset: Text = ""  # left out, in all datasets
    yes: bool = False  # without it, only count


@router.get("/datasets")
def list_datasets(request: HttpRequest, paging: Query[Paging]) -> Page:
    """Every version of every dataset."""
    rows = Dataset.objects.filter(team=caller(request).team).exclude(
        name__in=Dataset.names_hidden_from(caller(request))
    )
    return paging.of(rows.order_by("pk"), health.dataset_report)


@router.post("/datasets", response={201: Json})
def load_dataset(request: HttpRequest, given: Form[Import], files: File[list[UploadedFile]]) -> Status[Json]:
    """As `mstar load` does. A name in use gets a new version, which holds only these files unless `append` is set."""
    member = caller(request)
    uploads.check_total(sum(file.size or 0 for file in files))
    options, name = _options(given), given.name or datasets.name_for(files[0].name or "")
    target = loading.Target(
        member.team, datasets.checked_name(name), given.append, given.scorer, member.user, given.mask
    )
    try:
        uploaded = files_in(((file.name or "data", file.read()) for file in files), options.encoding)
        contents = loading.read(uploaded, options, target)
    except Unclear as error:
        field = {"column": "columns", "zone": "zones"}.get(error.option, error.option)
        raise Refused(f"{error.cause} {error.advice}, as with the field {field}: {error.example}.") from None
    return Status(201, loading.load(contents, target).report())


def _options(given: Import) -> Options:
    if given.dates not in ("", *DATE_ORDERS) or given.quotes not in ("", *QUOTES):
        raise Refused(f"dates is one of {', '.join(DATE_ORDERS)}, and quotes is {' or '.join(QUOTES)}.")
    if given.users not in ("", *USERS):
        raise Refused(f"users is {' or '.join(USERS)}.")
    if not all("=" in each for each in (*given.columns, *given.zones)):
        raise Refused("Each of columns is field=header, and each of zones is name=offset.")
    return Options(
        **given.model_dump(exclude={"name", "append", "columns", "zones", "header_row"}),
        columns=dict(each.split("=", 1) for each in given.columns),
        zones=dict(each.split("=", 1) for each in given.zones),
        header_rows=header_rows_of(given.header_row),
    )


@router.get("/datasets/{pk}")
def get_dataset(request: HttpRequest, pk: Id) -> Json:
    dataset = own(request, Dataset.objects.all(), pk)
    return health.dataset_report(dataset) | {"health": health.findings(dataset)}


@router.delete("/datasets/{pk}", response={204: None})
def delete_dataset(request: HttpRequest, pk: Id) -> Status[None]:
    """Every version, with its runs, traces and stored replies. For admins."""
    dataset, member = own(request, Dataset.objects.all(), pk), caller(request)
    if member.role < Role.ADMIN:
        raise PermissionDenied("Only an admin may delete a dataset.")
    datasets.delete(dataset)
    audit.record(member.team, member.user, f"deleted the dataset {dataset.name}")
    return Status(204, None)


@router.post("/forget")
def forget_scope(request: HttpRequest, given: Forget) -> Json:
    """Erase a customer from the team's deployments, datasets and runs, as `mstar forget` does. For admins."""
    member, episode = caller(request), given.episode if "episode" in given.model_fields_set else None
    erased = forgetting.forget(member.team, member.user, given.scope, episode, given.dataset, confirmed=given.yes)
    return erased.report(given.yes)


@router.get("/datasets/{pk}/cases")
def list_cases(request: HttpRequest, pk: Id, paging: Query[Paging]) -> Page:
    """The open ones. Sealed cases are never listed."""
    return paging.of(own(request, Dataset.objects.all(), pk).open_cases.select_related("scope").order_by("pk"), _case)


def _case(case: Case) -> Json:
    return {
        "id": case.pk,
        "scope": case.scope.name,
        "key": case.key,
        "question": case.question,
        "expected": case.expected,
        "category": case.category,
    }
