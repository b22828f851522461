"""What happens to the documents agent's stores in a folder, between one worker and the next."""

PAGE_BYTES = 4096


def overwrite(random, files):
    for path in files:
        path.write_bytes(random.randbytes(path.stat().st_size))


def leave(random, files):
    """They are an earlier owner's, and stale."""


def overwrite_a_page(random, files):
    """The store may then open, and fail later. In a write-ahead log, it loses the commits from that page on."""
    for path in files:
        with path.open("r+b") as file:
            file.seek(random.randrange(path.stat().st_size // PAGE_BYTES + 1) * PAGE_BYTES)
            file.write(random.randbytes(PAGE_BYTES))


def cut_short(random, files):
    for path in files:
        path.write_bytes(path.read_bytes()[: random.randint(0, path.stat().st_size)])


FATES = (overwrite, leave, overwrite_a_page, leave, cut_short)  # In turn.
