"""What every form and link carries, so that it acts once and on its own page's team."""

import secrets

from django import template
from django.template import Context
from django.utils.html import format_html_join, strip_tags
from django.utils.safestring import SafeString

from teams import access

register = template.Library()


@register.filter
def sentences(help_text: str) -> str:
    """Django's own help for passwords is a list."""
    return strip_tags(help_text.replace("</li>", " ")).strip()


@register.simple_tag(takes_context=True)
def form_key(context: Context) -> str:
    """One for each page. A live reload, which teammates may share, leaves the page's own to be filled in."""
    request = getattr(context, "request", None)
    if request is None or "X-Live" in request.headers:
        return "unset"
    return str(request.__dict__.setdefault("form_key", secrets.token_urlsafe(16)))


@register.simple_tag(takes_context=True)
def csrf_token(context: Context) -> SafeString:
    """It takes the place of Django's tag, so that no form can leave out its page's key and team."""
    fields = {"csrfmiddlewaretoken": context.get("csrf_token", ""), "form_key": form_key(context)}
    if membership := context.get("membership"):
        fields["team"] = membership.team_id
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())


@register.simple_tag(takes_context=True)
def team_query(context: Context) -> str:
    """For a link to a page whose address does not settle its team."""
    membership = context.get("membership")
    several = membership and len(access.memberships(context["request"])) > 1
    return f"?team={membership.team_id}" if membership and several else ""
