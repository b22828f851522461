import pytest

from crawlpipe.monitoring.dashboard.addresses import ListenAddress, is_allowed_host, parse_address


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("8080", ("127.0.0.1", 8080)),
        (":8080", ("127.0.0.1", 8080)),
        ("0.0.0.0:80", ("0.0.0.0", 80)),
        ("[::1]:0", ("::1", 0)),
        ("http://Box.example:9/", ("box.example", 9)),
    ],
)
def test_an_address_is_on_loopback_unless_it_names_a_host(text, address):
    assert parse_address(text) == address


@pytest.mark.parametrize("text", ["", "localhost", "65536", "::1:80", "a b:80", "0.0.0.0"])
def test_what_is_no_address_is_refused(text):
    with pytest.raises(ValueError, match="not PORT or HOST:PORT"):
        parse_address(text)


@pytest.mark.parametrize("header", ["localhost:18080", "LOCALHOST.", "a.localhost", "192.0.2.7:80", "[::1]:8080"])
def test_a_published_port_is_reached_by_loopback_names_and_addresses(header):
    assert is_allowed_host(header, ListenAddress("0.0.0.0", 8080))


@pytest.mark.parametrize("header", ["", "a.example", "localhost.a.example", "127.0.0.1.a.example:80", "a@localhost"])
def test_a_name_that_another_site_could_point_here_is_refused(header):
    assert not is_allowed_host(header, ListenAddress("0.0.0.0", 8080))


def test_the_name_that_was_given_is_allowed():
    assert is_allowed_host("box.example:8080", ListenAddress("box.example", 8080))
