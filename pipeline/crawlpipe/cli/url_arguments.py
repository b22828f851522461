"""Reads the URLs that are typed as arguments, and warns of likely mistakes."""

import os
import re
from collections.abc import Sequence

from crawlpipe.inputs.pasted_urls import parse_pasted_url
from crawlpipe.inputs.seeds.url_text import host_doubt, why_unusable
from crawlpipe.model.errors import UsageError
from crawlpipe.model.urls import host_of, origin_of
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.runtime.logs import tell_user


def read_url_arguments(arguments: Sequence[str]) -> list[str]:
    urls = [parse_pasted_url(argument) for argument in arguments]
    for argument, url in zip(arguments, urls, strict=True):
        if os.path.isfile(argument):
            raise UsageError(f"{argument} is a file: give it as --seeds {argument}, or write the URL with its scheme.")
        if url is None:
            raise UsageError(f"{why_unusable(argument)}.")
        if doubt := host_doubt(argument):
            tell_user(f"{doubt}.")
        if re.match(r"[^/]*//[^/?#]*@", argument):
            tell_user(f"The user and password in the URL are dropped: give them in credentials[{origin_of(url)}].")
    return [url for url in urls if url]


def warn_of_unmatched_logins(worker: WorkerSettings, urls: Sequence[str]) -> None:
    """Warns of a login that is for a URL's host but not for its origin, as when a port was left out."""
    logins = [origin for origin, own in worker.credentials.items() if own.login]
    for url in (each for each in urls if origin_of(each) not in logins):
        if near := next((origin for origin in logins if host_of(f"{origin}/") == host_of(url)), None):
            tell_user(f"The login in credentials[{near}] does not apply to {origin_of(url)}, which is another origin.")
            return
