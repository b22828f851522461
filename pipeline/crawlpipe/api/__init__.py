"""The Python API. `functions`, `results` and `iteration` load with the package, so import no Kafka or HTTP client."""
