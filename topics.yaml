# Every topic, without its prefix. `crawlpipe topics apply` creates them, and `crawlpipe topics check` verifies them.
#
# partitions  On a cluster. `kafka.partitions` replaces each count above one.
# local       On the local broker, where fewer partitions mean larger batches and a quicker start.
# feature     The topic is needed only once a crawl asks for this feature, and is created then.
# aligned     Partition N of each aligned topic belongs to one worker, so their counts must agree and never change.
#             A feature's topics are aligned only with each other.
# single      The topic needs a total ordering of its records, and so exactly one partition.
# config      Kafka's own settings, over the defaults.
# essential   Those of `config` that are no mere tuning, so that the topic is never created without them.

defaults:
  cleanup.policy: delete
  max.message.bytes: 16777216
  retention.ms: -1

topics:
  # What users produce and consume
  seeds: { partitions: 12, local: 1 }
  successful: { partitions: 12, local: 1 }
  failure: { partitions: 12, local: 1 }
  disregard: { partitions: 12, local: 1 }
  retry-immediately: { partitions: 1, local: 1 }
  retry-after-prerequisite: { partitions: 1, local: 1 }
  retry-later: { partitions: 1, local: 1 }
  events: { partitions: 1, local: 1 }
  rejected: { partitions: 1, local: 1 }

  # What joins the agents
  orders: { partitions: 12, local: 4, aligned: true }
  fetched: { partitions: 12, local: 4 }
  redirects: { partitions: 12, local: 1 }

  # State
  hosts:
    partitions: 12
    local: 4
    aligned: true
    config: { cleanup.policy: compact, segment.bytes: 67108864 }
  frontier:
    partitions: 12
    local: 4
    aligned: true
    config: { cleanup.policy: compact, segment.bytes: 67108864 }
  progress:
    partitions: 12
    local: 4
    aligned: true
    # `status` reads all of it, so old counts and transaction markers must go soon.
    config: { cleanup.policy: compact, segment.ms: 60000, min.cleanable.dirty.ratio: 0.1, delete.retention.ms: 120000 }
  crawls:
    partitions: 1
    local: 1
    single: true
    config: { cleanup.policy: compact }

  # Only for crawls with `output.documents`. Users consume the first.
  documents:
    feature: documents
    partitions: 12
    local: 1
    # A removal is a tombstone, which a consumer has 30 days to read.
    config: { cleanup.policy: compact, segment.bytes: 67108864, delete.retention.ms: 2592000000 }
    essential: [delete.retention.ms]
  document-updates: { feature: documents, partitions: 12, local: 1, aligned: true }
  document-state:
    feature: documents
    partitions: 12
    local: 1
    aligned: true
    config: { cleanup.policy: compact, segment.bytes: 67108864 }

  # Only for crawls with `render.mode`.
  renders: { feature: render, partitions: 12, local: 4, aligned: true }
