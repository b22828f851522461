"""Debian's DokuWiki on loopback, with settings and data of its own. Only `alice` may read. `RealSite` has the controls.

with DokuWiki() as wiki:
    ...  # Crawl wiki.url("/doku.php?id=start").
    assert wiki.login_posts == 1
"""

import hashlib
import shutil
from pathlib import Path

import pytest

from tests.support.real_site import RealSite

CODE = Path("/usr/share/dokuwiki")
PHP = shutil.which("php")

_PAGES = ["start", *(f"page{n}" for n in range(1, 7)), *(f"team:note{n}" for n in range(1, 4))]
_SECRETS = {page: f"Secret {n:02} of the wiki." for n, page in enumerate(_PAGES)}
_SECRETS_BY_PATH = {f"/doku.php?id={page}": secret for page, secret in _SECRETS.items()}
_DATA_FOLDERS = "pages/team attic media media_attic meta media_meta cache index locks tmp log"
_SETTINGS = """<?php
$conf['savedir'] = dirname(__DIR__) . '/data';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['passcrypt'] = 'sha1';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
$conf['license'] = '';
$conf['indexdelay'] = 0;  // Or a page says "noindex,nofollow" until it is five days old.
$conf['disableactions'] = 'check,register,resendpwd';  // They call out or send mail.
"""
NO_CALLS_OUT = ("allow_url_fopen=0", "disable_functions=fsockopen,stream_socket_client,mail")
_PLUGINS = "<?php\n$plugins['testing'] = $plugins['popularity'] = $plugins['extension'] = 0;\n"


class DokuWiki(RealSite):
    """Entering it skips the test if DokuWiki or PHP is absent."""

    login_path = "/doku.php?id=start&do=login"
    session_cookies = "DokuWiki|DW[0-9a-f]{32}"
    secrets = _SECRETS_BY_PATH
    title = "Private wiki"
    anyone_may = 0  # A level of DokuWiki's access control.

    def _prepare(self):
        if not (PHP and (CODE / "doku.php").exists()):
            pytest.skip("DokuWiki or PHP is absent: install Debian's dokuwiki, php-cli and php-xml.")
        for name in ("conf", "sessions", *(f"data/{name}" for name in _DATA_FOLDERS.split())):
            (self.folder / name).mkdir(parents=True)
        self._write_settings()
        self._write_pages()
        options = [f'session.save_path="{self.folder}/sessions"', f'site_folder="{self.folder}"', *NO_CALLS_OUT]
        router = Path(__file__).with_name("dokuwiki_router.php")
        return [PHP, *(f"-d{option}" for option in options), "-S", "127.0.0.1:0", "-t", CODE, router]

    def _write_settings(self):
        digest = hashlib.sha1(self.password.encode()).hexdigest()
        files = {
            "local.php": f"{_SETTINGS}$conf['title'] = '{self.title}';\n",
            "plugins.local.php": _PLUGINS,
            "acl.auth.php": f"* @ALL {self.anyone_may}\n* {self.user} 1\n",
            "users.auth.php": f"{self.user}:{digest}:Alice:alice@wiki.example:user\n",
        }
        for name, text in files.items():
            (self.folder / "conf" / name).write_text(text)

    def _write_pages(self):
        """Each links to the first page and the next two, so that a crawl finds the pages a few at a time."""
        for n, page in enumerate(_PAGES):
            links = "".join(f"  * [[:{other}]]\n" for other in [_PAGES[0], *_PAGES[n + 1 : n + 3]])
            file = self.folder / "data/pages" / f"{page.replace(':', '/')}.txt"
            file.write_text(f"====== {page} ======\n\n{_SECRETS[page]}\n\n{links}")
