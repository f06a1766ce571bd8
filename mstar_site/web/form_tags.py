"""Template tags that make a form act once, and keep forms and links on their own page's team."""

import secrets

from django import template
from django.template import Context
from django.utils.html import format_html_join, strip_tags
from django.utils.safestring import SafeString

from teams import access

register = template.Library()


@register.filter
def sentences(help_text: str) -> str:
    """Turn help text into plain sentences. Django's own help for passwords is an HTML list."""
    return strip_tags(help_text.replace("</li>", " ")).strip()


@register.simple_tag(takes_context=True)
def form_key(context: Context) -> str:
    """Return the page's one key. A live reload, which teammates may share, gets a placeholder for the page to fill."""
    request = getattr(context, "request", None)
    if request is None or "X-Live" in request.headers:
        return "unset"
    return str(request.__dict__.setdefault("form_key", secrets.token_urlsafe(16)))


@register.simple_tag(takes_context=True)
def csrf_token(context: Context) -> SafeString:
    """Replace Django's tag with one that adds the page's key and team, so that no form can leave them out."""
    fields = {"csrfmiddlewaretoken": context.get("csrf_token", ""), "form_key": form_key(context)}
    if membership := context.get("membership"):
        fields["team"] = membership.team_id
    return format_html_join("", '<input type="hidden" name="{}" value="{}">', fields.items())


@register.simple_tag(takes_context=True)
def team_query(context: Context) -> str:
    """Return the query that names the team, for a link to a page whose address does not settle it."""
    membership = context.get("membership")
    several = membership and len(access.memberships(context["request"])) > 1
    return f"?team={membership.team_id}" if membership and several else ""
