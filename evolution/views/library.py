from django.contrib import messages
from django.db.models import Prefetch, Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_GET, require_POST

from benchmarks.models import Evaluation
from evolution.control import comments
from evolution.library import again, bundles, packages, published
from evolution.library.scores import measured
from evolution.views.cases import EVALUATIONS, side_by_side
from mstar_runtime.text import clean
from programs import catalogue, export, publishing
from programs.facts import facts_of
from programs.models import Entry, Program, Version
from programs.snippets import snippets
from teams import access
from teams.errors import Refused
from teams.models import Role
from teams.pages import download, next_address, number, page_of, refusals_shown

KINDS = ("published", "production", "built-in", "evolved", "written or imported")


@require_GET
def index(request: HttpRequest) -> HttpResponse:
    team, words, kind = access.current_team(request), request.GET.get("q", ""), request.GET.get("kind", "")
    entries = Entry.objects.filter(
        Q(name__icontains=words) | Q(description__icontains=words) | Q(versions__program__title__icontains=words),
        team=team,
    )
    entries = entries.exclude(production=None) if kind == "production" else entries
    builtin = {
        p: catalogue.evolved_lineage(p)
        for p in catalogue.builtins(team)
        if kind in ("", "built-in") and words.lower() in f"{p.name} {p.title} {p.source.partition('from ')[0]}".lower()
    }
    others = Program.objects.filter(
        Q(name__icontains=words) | Q(title__icontains=words), team=team, builtin=False, scratch=False, kind=""
    )
    if kind or not words:
        others = others.filter(evolved=kind == "evolved")
    entries = entries.distinct().select_related("production", "deployment").prefetch_related("versions__program")
    context = {
        "kinds": KINDS,
        "entries": entries.order_by("name") if kind in ("", *KINDS[:2]) else None,
        "builtin": [(p, facts_of(p.source)) for p, lineage in builtin.items() if not lineage],
        "species": [(p, lineage) for p, lineage in builtin.items() if lineage],
        "page": page_of(request, others.defer("source").order_by("-pk")) if kind in ("", *KINDS[3:]) else None,
    }
    return render(request, "evolution/library.html", context)


@require_GET
def detail(request: HttpRequest, pk: int) -> HttpResponse:
    program = access.find(request, Program.objects.all(), pk=pk)
    if program.kind:
        return _outside(request, program)
    scores, lineage = measured(program), publishing.lineage(program)
    context = {
        "program": program,
        "facts": facts_of(program.source),
        "scores": scores,
        "lineage": lineage,
        "continued": _names_to_continue(program, lineage, scores),
        "names": Entry.objects.filter(team=program.team_id).order_by("name"),
        "evolved": catalogue.evolved_lineage(program),
        "entries": Entry.objects.filter(versions__program=program)
        .prefetch_related(Prefetch("versions", Version.objects.select_related("program", "by").order_by("-number")))
        .order_by("name"),
        "candidates": program.candidates.select_related("run").order_by("-pk")[:10],
        "comments": program.comments.select_related("author").order_by("pk"),
        "snippets": snippets(),
        "version": published.version_meant(program),
        "again": again.for_program(program),
        "others": catalogue.shelf(program.team).values(),
    }
    return render(request, "evolution/program.html", context)


@require_GET
def pair(request: HttpRequest, pk: int) -> HttpResponse:
    new, named = _program(request, pk), request.GET.get("with", "")
    old = (
        access.find(request, Program.objects.filter(team=new.team_id, kind=""), pk=number(named))
        if number(named)
        else catalogue.find_stored(new.team, named)
    )
    scored = EVALUATIONS.filter(instructed_by=None, status=Evaluation.Status.SCORED).order_by("-cases", "-pk")
    theirs, ours = (list(scored.filter(program=each)[:30]) for each in (old, new))
    shared = [(len(a.marks.keys() & b.marks), a, b) for a in theirs for b in ours if a.bench_id == b.bench_id]
    count, before, after = max(shared, key=lambda each: each[0], default=(0, None, None))
    paired = side_by_side(before, after) if count and before and after else {}
    if after and not access.may_read(request, after):
        paired.pop("groups", None)
    return render(request, "evolution/pair.html", {"old": old, "new": new, **paired})


@require_POST
def publish(request: HttpRequest, pk: int) -> HttpResponse:
    program, given = _program(request, pk, Role.MEMBER), request.POST
    name, description = given.get("name", "").strip(), given.get("description", "")
    version = publishing.publish(program, name, access.person(request), description)
    messages.success(request, f"Published as {version}.")
    if published.of_version(version).models != published.latest(program).models:
        kept = f"{version} keeps the models and system prompt that it was first published with."
        messages.warning(request, f"{kept} For those of the newer score, publish it under another name.")
    return _promote(request, version) if "production" in given else redirect(program)


@require_POST
def promote(request: HttpRequest, pk: int) -> HttpResponse:
    return _promote(request, access.find(request, Version.objects.all(), Role.MEMBER, pk=pk))


def _promote(request: HttpRequest, version: Version) -> HttpResponse:
    """Move the label, unless that would deploy. Then the person first sees what it costs."""
    if hasattr(version.entry, "deployment"):
        return redirect("deploy", version.pk)
    publishing.promote(version, access.person(request))
    return redirect(version.program)


@require_POST
def rename(request: HttpRequest, pk: int) -> HttpResponse:
    entry = _entry_as_shown(request, pk)
    with refusals_shown(request):
        renamed = publishing.rename(entry, request.POST.get("name", "").strip(), access.person(request))
        if renamed.name != entry.name:
            messages.success(request, f"{entry} is now {renamed}. Change any command or script that uses the old name.")
    return redirect(next_address(request, entry.current.program.get_absolute_url()))


@require_POST
def unpublish(request: HttpRequest, pk: int) -> HttpResponse:
    entry = _entry_as_shown(request, pk)
    program = entry.current.program
    with refusals_shown(request):
        publishing.unpublish(entry, access.person(request), number(request.POST.get("versions")) or None)
        messages.success(request, f"{entry} is no longer in the library. Its programs stay, under their own names.")
    return redirect(next_address(request, program.get_absolute_url()))


@require_POST
def comment(request: HttpRequest, pk: int) -> HttpResponse:
    program = _program(request, pk, Role.MEMBER)
    comments.add(program, request.POST.get("text", ""), access.person(request))
    return redirect(program)


@require_GET
def package(request: HttpRequest, pk: int) -> HttpResponse:
    name = request.GET.get("name") or export.DEFAULT_NAME
    return download(export.zipped(packages.package(_program(request, pk), name)), f"{name}.zip", "application/zip")


@require_GET
def bundle(request: HttpRequest, pk: int) -> HttpResponse:
    return download(bundles.bundle(_program(request, pk)), f"program-{pk}.mstar.json", "application/json")


@require_POST
def unbundle(request: HttpRequest) -> HttpResponse:
    team, files = access.current_team(request, Role.MEMBER), request.FILES.getlist("bundle")
    if not files:
        raise Refused("Choose a bundle file.")
    return redirect(bundles.unbundle(team, files[0].read(bundles.MAX_BUNDLE_BYTES + 1), access.person(request)))


def _program(request: HttpRequest, pk: int, role: Role = Role.VIEWER) -> Program:
    program = access.find(request, Program.objects.all(), role, pk=pk)
    program.require_source()
    return program


def _names_to_continue(program: Program, lineage: list[Program], scores: list[Evaluation]) -> list[Entry]:
    """List the names that the program may be the next version of: its ancestors', then those scored on its data."""
    entries = Entry.objects.filter(team=program.team_id).exclude(versions__program=program).order_by("-pk").distinct()
    datasets = {each.bench.dataset.name for each in scores}
    inherited = entries.filter(versions__program__in=lineage)
    rivals = entries.filter(versions__program__evaluations__bench__dataset__name__in=datasets)
    return list(dict.fromkeys([*inherited, *rivals]))[:3]


def _outside(request: HttpRequest, program: Program) -> HttpResponse:
    same = {"team": program.team_id, "program__name": program.name, "program__kind": program.kind}
    scored = EVALUATIONS.filter(**same, instructed_by=None, status=Evaluation.Status.SCORED).order_by("-pk")[:30]
    return render(request, "evolution/outside.html", {"program": program, "evaluations": scored})


def _entry_as_shown(request: HttpRequest, pk: int) -> Entry:
    """Return the entry under the name that the page had, so that a teammate's renaming is noticed."""
    entry = access.find(request, Entry.objects.all(), Role.MEMBER, pk=pk)
    entry.name = clean(request.POST.get("was", "")) or entry.name
    return entry


urlpatterns = [
    path("library/", index, name="library"),
    path("library/import/", unbundle, name="import-bundle"),
    path("library/names/<int:pk>/rename/", rename, name="rename-entry"),
    path("library/names/<int:pk>/unpublish/", unpublish, name="unpublish"),
    path("library/versions/<int:pk>/promote/", promote, name="promote"),
    path("programs/<int:pk>/", detail, name="program"),
    path("programs/<int:pk>/compare/", pair, name="pair"),
    path("programs/<int:pk>/publish/", publish, name="publish"),
    path("programs/<int:pk>/comments/", comment, name="comment-on-program"),
    path("programs/<int:pk>/package.zip", package, name="package"),
    path("programs/<int:pk>/bundle.json", bundle, name="bundle"),
]
