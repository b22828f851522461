"""Describes what keeps a crawl from running or finishing: a processor, a library, a topic, an ACL or a stage."""

from collections.abc import Mapping

from crawlpipe.model.crawl_summary import CrawlSummary
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import plural, whole_seconds
from crawlpipe.model.features import FEATURES, TEXT_LIBRARIES, features_of
from crawlpipe.model.partition_report import PartitionReport
from crawlpipe.monitoring.agent_status import Agents
from crawlpipe.monitoring.pipeline_causes import blame, hung_workers
from crawlpipe.topology import CORE_STAGES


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
        with_processors = f"classify and redirect workers whose processors include {', '.join(use)}, which `use` names"
        needs = [with_processors] if use else []
        needs += ["classify workers that have crawlpipe[text] installed"] * has_text
        return f"{', and '.join(needs)}; the next try is in {whole_seconds(until - now)}"
    return None


def awaited_agent(
    summary: CrawlSummary, crawl: Crawl, agents: Agents, reports: Mapping[int, PartitionReport], now: float
) -> str | None:
    """Describes a stage that the crawl needs and no worker runs, or one that holds up its start or its end."""
    if not agents or not (summary.counts or agents["admit"].lag or agents["fetch"].lag):
        return None
    if not agents["fetch"].workers and (hung := hung_workers(reports, now)):
        return f"the worker {hung[0]}, which hangs or cannot reach Kafka"
    if not any(agent.workers for agent in agents.values()):
        return "a worker, and none is running"
    core = [stage.name for stage in CORE_STAGES]
    needed = [name for name in core if name in ("fetch", "classify") or agents[name].lag]
    needed += features_of(crawl.settings)
    if idle := next((name for name in needed if not (name in agents and agents[name].workers)), None):
        return f"a worker that runs the stage `{idle}`, without which it cannot finish"
    if not summary.open and (late := next((agents[name] for name in needed if agents[name].overdue), None)):
        return blame(late.stage, f"which is {plural(late.lag, 'record')} behind").why
    return None
