"""The `v` header. Within one version fields are only added, so only a higher one is unsafe to read."""

from crawlpipe.model.messages import FORMAT_VERSION, VERSION_HEADER, KafkaHeaders


def why_too_new(headers: KafkaHeaders) -> str | None:
    """Returns why a record of a newer format is unreadable, or None. A `v` that is no number is not our header."""
    if not headers or headers[0] == VERSION_HEADER:
        return None
    version = next((value for key, value in headers if key == "v"), None) or b""
    if not (version.isdigit() and len(version) < 10 and int(version) > int(FORMAT_VERSION)):
        return None
    return f"it has format {int(version)}, and this crawlpipe reads only up to {int(FORMAT_VERSION)}"
