import pytest

from crawlpipe.model.errors import UsageError
from crawlpipe.model.worker_settings import Credentials, Secret
from tests.support.fetching import client, request
from tests.support.web import Web


@pytest.mark.parametrize(
    ("credentials", "name", "value"),
    [
        (Credentials(basic=Secret("test:123£")), "authorization", "Basic dGVzdDoxMjPCow=="),  # RFC 7617, section 2.1.
        (Credentials(bearer=Secret("s3cret\n")), "authorization", "Bearer s3cret"),
        (Credentials(headers={"X-Key": Secret("s3cret")}), "x-key", "s3cret"),
    ],
)
async def test_credentials_reach_their_origin_alone_and_are_not_recorded(credentials, name, value):
    with Web() as web:
        site = web.site()
        other_port = web.site(address=site.address)
        async with client({site.origin: credentials}) as http:
            exchange, _ = await http.send(request(site.url()))
            await http.send(request(other_port.url()))
    assert site.requests[0].headers[name] == value
    assert name not in other_port.requests[0].headers
    assert value not in repr(exchange) and name not in repr(exchange).lower()


async def test_a_secret_replaces_its_namesake_but_cookies_add_up():
    credentials = Credentials(headers={"Cookie": Secret("login=s3cret"), "X-Key": Secret("s3cret")})
    with Web() as web:
        site = web.site()
        async with client({site.origin: credentials}) as http:
            exchange, _ = await http.send(request(site.url(), [("Cookie", "gate=1"), ("x-key", "public")]))
    assert site.requests[0].headers["cookie"] == "gate=1; login=s3cret"
    assert b"public" not in site.requests[0].head and "s3cret" not in repr(exchange)


@pytest.mark.parametrize(
    "credentials",
    [
        Credentials(basic=Secret("s3cret")),
        Credentials(basic=Secret("a:s3cret"), bearer=Secret("s3cret")),
        Credentials(bearer=Secret("s3cret\r\nX: y")),
        Credentials(headers={"X-Key: s3cret": Secret("")}),
    ],
)
def test_unusable_credentials_are_refused_without_being_shown(credentials):
    with pytest.raises(UsageError, match=r"credentials\[https://a.example\]") as raised:
        client({"https://a.example": credentials})
    assert "s3cret" not in str(raised.value)
