"""Reads what a run left in the topics, and has it judged."""

import asyncio
import base64
import json
import subprocess

from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.model.responses import decode_response
from tests.faults.index_judge import Change, Document, Finish, judge_compacted, judge_documents
from tests.faults.judge import Body, judge, judge_bodies, judge_poisons
from tests.faults.process_faults import compact_documents
from tests.faults.sites import digest
from tests.support.commands import COMMAND

MAX_COMMAND_SECONDS = 600
FIELDS = "id,url,reason"


async def judged(installation, pipeline, scene, faults):
    sites, crawls, cores = scene.sites, scene.crawls, asyncio.Semaphore(2)

    async def command(*arguments):
        async with cores:
            options = {"env": installation.env, "capture_output": True, "text": True, "timeout": MAX_COMMAND_SECONDS}
            return await asyncio.to_thread(subprocess.run, [*COMMAND, *arguments], **options)

    names = [f"round-{n}" for n in range(crawls.rounds)]
    audit, *exports = await asyncio.gather(command("audit"), *(command("export", n, "--fields", FIELDS) for n in names))
    rows = {round: [json.loads(line) for line in each.stdout.splitlines()] for round, each in enumerate(exports)}
    events = [json.loads(record.value) async for record in _records(pipeline, "events")]
    report = judge(sites, faults, await _turns(pipeline), events, rows)
    results = (json.loads(each.value) async for each in _records(pipeline, "successful"))
    judge_bodies(
        report, sites, [_body(each) async for each in results if each["crawl"] not in scene.index_crawls.began]
    )
    judge_poisons(report, crawls.poisons, [json.loads(each.value) async for each in _records(pipeline, "failure")])
    report.breaches["failures of audit and export"] = [
        each.stdout[-1500:] + each.stderr for each in (audit, *exports) if each.returncode
    ]
    await _judge_index(report, pipeline, scene)
    return report


async def _judge_index(report, pipeline, scene):
    site, began = scene.index_crawls.site, scene.index_crawls.began
    events = [(json.loads(record.value), record.time) async for record in _records(pipeline, "events")]
    finished = [(event, at) for event, at in events if event["event"] == "finished" and event["crawl"] in began]
    finishes = [Finish(event["crawl"], event["refreshes"], event["documents"], at) for event, at in finished]
    judge_documents(report, began, await _changes(pipeline, site), finishes)
    await compact_documents(pipeline, scene.broker)
    judge_compacted(report, began, await _changes(pipeline, site))
    report.figures["304s"] = site.not_modified
    report.figures |= {f"documents agent, {what}": count for what, count in sorted(scene.aim.hits.items())}


async def _changes(pipeline, site):
    return [_change(record, site) async for record in _records(pipeline, "documents") if record.key]


def _change(record, site):
    (crawl, url), document = record.key.decode().split(" "), None
    if value := record.value and json.loads(record.value):
        aliases = tuple(site.name(crawl, each) for each in value["aliases"])
        document = Document(value["title"], value["text_digest"], aliases)
    return Change(crawl, site.name(crawl, url), record.header("change").decode(), document, record.time)


async def _turns(pipeline):
    turns = {}
    async for record in _records(pipeline, "fetched"):
        response, _ = decode_response(record.value)
        for serial in response.exchange.values("x-serial") if response.exchange else ():
            turns[int(serial)] = response.turn.key, response.turn.number
    return turns


def _body(result):
    (serial,) = (int(value) for name, value in result["headers"] if name.lower() == "x-serial")
    body = base64.b64decode(result["body_base64"] or "") if result["body"] is None else result["body"].encode()
    return Body(serial, result["url"], digest(body), result["digest"], result["truncated"])


async def _records(pipeline, topic):
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.high_watermarks(topic)
    async for records in read_range(pipeline.cluster, topic, starts, ends):
        for record in records:
            yield record
