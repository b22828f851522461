"""Describes what keeps a crawl from running or finishing: a processor, a library, a topic, an ACL or a stage."""

from contextlib import suppress

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.errors import AclDenied
from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration
from crawlpipe.model.features import FEATURES, TEXT_LIBRARIES, features_of
from crawlpipe.topology import STAGES


def awaited_by_fetch(summary: CrawlSummary, crawl: Crawl, now: float) -> str | None:
    """Describes why the fetch stage holds the crawl back. What its settings no longer ask for does not count."""
    use, has_text = crawl.settings.use or (), crawl.settings.output.text_form != "none"
    if missing := [name for name in use if any(name in each.missing_processors for each in summary.counts)]:
        return f"workers whose processors include {', '.join(missing)}, which `use` names"
    lacks = {name: what for each in summary.counts for name, what in each.worker_lacks.items()}
    if refused := [name for name in features_of(crawl.settings) if name in lacks]:
        return f"the topics and ACLs of {FEATURES[refused[0]].setting}. {lacks[refused[0]].removesuffix('.')}"
    if has_text and TEXT_LIBRARIES in lacks:
        return f"workers that have {lacks[TEXT_LIBRARIES]}, which main text needs: install crawlpipe[text] there"
    if (use or has_text) and (until := max((each.processor_hold for each in summary.counts), default=0.0)):
        needs = [f"classify and redirect workers whose processors include {', '.join(use)}, which `use` names"] * bool(
            use
        )
        needs += ["classify workers that have crawlpipe[text] installed"] * has_text
        return f"{', and '.join(needs)}; the next try is in {format_duration(max(1, round(until - now)))}"
    return None


def awaited_stage(feature: str) -> str:
    return f"a worker that runs the stage `{feature}`, without which it cannot finish"


async def has_worker(cluster: Cluster, feature: str) -> bool:
    """Whether a live worker has joined the group of the feature's stage."""
    with suppress(AclDenied):
        return bool(await live_workers(cluster, [stage for stage in STAGES if stage.feature == feature]))
    return False
