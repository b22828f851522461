"""A real Django site on loopback. Its code is in `django_site`, and `RealSite` has the controls.

with DjangoShop() as shop:
    ...  # Crawl shop.url("/products/").
    assert sorted(rows, key=itemgetter("sku")) == shop.rows
"""

import sys

from tests.support.django_site import content
from tests.support.real_site import RealSite


class DjangoShop(RealSite):
    login_path = "/accounts/login/"
    session_cookies = "sessionid"
    secrets = content.SECRETS
    forbidden_path = "/private/staff/"  # Redirects to the login even when `alice` is logged in.
    regional = content.REGIONAL

    @property
    def rows(self):
        """Each product's name, price, sku and stock, as the pages show them, in the order of the list and of sku."""
        return self.matching("")

    def matching(self, query):
        """The rows that a search finds."""
        return [content.row(product) for product in content.matching(query)]

    def _prepare(self):
        return [sys.executable, "-m", "tests.support.django_site", self.folder, self.user, self.password]
