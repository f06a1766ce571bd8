"""A typed key stays with the address that it was typed for."""

from providers.models import Connection
from tests.site.web.forms import fields_of


def test_a_typed_key_comes_back_uncached_and_never_beside_another_address(world):
    client, address = world.client(), f"/connections/{world.connection.pk}/edit/"
    typed = fields_of(client.get(address), "key") | {"key": "typed-secret"}
    refused = client.post(address, typed | {"name": ""})
    assert "typed-secret" in refused.text
    assert "no-store" in refused.headers["Cache-Control"]
    Connection.objects.update(base_url=f"{world.connection.base_url}/other")
    conflict = client.post(address, typed)
    assert "Someone changed this" in conflict.text
    assert "typed-secret" not in conflict.text
