"""The settings that can cut a crawl short, by the names that verdicts, counts and the closing lines give them."""

MAX_DEPTH = "scope.max_depth"
MAX_PAGES = "scope.max_pages"
MAX_PAGES_PER_HOST = "scope.max_pages_per_host"
MAX_BYTES = "fetch.max_bytes"
MAX_MESSAGE_BYTES = "max.message.bytes"  # Kafka's, and so not the crawl's to raise.
