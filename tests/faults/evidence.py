"""Reads what a run left in the topics, and has it judged."""

import asyncio
import base64
import json
import subprocess

from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.model.responses import decode_response
from tests.faults.judge import Body, judge, judge_bodies, judge_poisons
from tests.faults.sites import digest
from tests.support.commands import COMMAND

MAX_COMMAND_SECONDS = 600
FIELDS = "id,url,reason"


async def judged(installation, pipeline, sites, faults, crawls):
    cores = asyncio.Semaphore(2)

    async def command(*arguments):
        async with cores:
            options = {"env": installation.env, "capture_output": True, "text": True, "timeout": MAX_COMMAND_SECONDS}
            return await asyncio.to_thread(subprocess.run, [*COMMAND, *arguments], **options)

    names = [f"round-{n}" for n in range(crawls.rounds)]
    audit, *exports = await asyncio.gather(command("audit"), *(command("export", n, "--fields", FIELDS) for n in names))
    rows = {round: [json.loads(line) for line in each.stdout.splitlines()] for round, each in enumerate(exports)}
    events = [json.loads(record.value) async for record in _records(pipeline, "events")]
    report = judge(sites, faults, await _turns(pipeline), events, rows)
    judge_bodies(report, sites, [_body(json.loads(each.value)) async for each in _records(pipeline, "successful")])
    judge_poisons(report, crawls.poisons, [json.loads(each.value) async for each in _records(pipeline, "failure")])
    report.breaches["failures of audit and export"] = [
        each.stdout[-1500:] + each.stderr for each in (audit, *exports) if each.returncode
    ]
    return report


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
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.ends(topic)
    async for records in read_range(pipeline.cluster, topic, starts, ends):
        for record in records:
            yield record
