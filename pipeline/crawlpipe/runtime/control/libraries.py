"""Checks that this installation has the libraries and the browser that a crawl's settings need."""

from crawlpipe.agents.render.chromium import require_browser
from crawlpipe.model.errors import UsageError
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.parsing.text.extract import missing_libraries


async def require_libraries(settings: CrawlSettings, worker: WorkerSettings) -> None:
    """Raises UsageError if this process, or a worker that it starts, could not handle the crawl's responses."""
    if settings.output.text_form != "none" and (missing := missing_libraries()):
        setting = "output.documents" if settings.output.documents else "output.main_text"
        raise UsageError(f"{setting} needs {', '.join(missing)}: install crawlpipe[text].")
    if settings.render.enabled:
        await require_browser(worker.render.browser)
