from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Status

from mstar_site.api.access import Body, Json, Text, caller
from programs import publishing
from programs.models import Entry

router = Router()


class Renaming(Body):
    name: Text


@router.patch("/library/{name}")
def rename_entry(request: HttpRequest, name: Text, given: Renaming) -> Json:
    """The versions and the production label go with it. The old name then finds nothing."""
    entry = publishing.rename(_entry(request, name), given.name, caller(request).user)
    return {"name": entry.name, "version": entry.current.number, "program": entry.current.program_id}


@router.delete("/library/{name}", response={204: None})
def unpublish_entry(request: HttpRequest, name: Text) -> Status[None]:
    """Ends the name, its versions and its production label. The programs stay, under their own names."""
    publishing.unpublish(_entry(request, name), caller(request).user)
    return Status(204, None)


def _entry(request: HttpRequest, name: str) -> Entry:
    return get_object_or_404(Entry, team=caller(request).team, name=name)
