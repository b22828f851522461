"""The `v` header. Within one version fields are only added, so only a higher one is unsafe to read."""

from crawlpipe.model.messages import FORMAT_VERSION, KafkaHeaders

_OURS = ("v", FORMAT_VERSION)


def why_too_new(headers: KafkaHeaders) -> str | None:
    """A clause, if a later release wrote the record. A `v` that is no number is some other producer's own."""
    if not headers or headers[0] == _OURS:
        return None
    version = next((value for key, value in headers if key == "v"), None) or b""
    if not (version.isdigit() and len(version) < 10 and int(version) > int(FORMAT_VERSION)):
        return None
    return f"it has format {int(version)}, and this crawlpipe reads only up to {int(FORMAT_VERSION)}"
