"""The texts that the public test sites share. Each topic has a word that no other page has."""

TOPICS = {
    "install": "aardvark",
    "usage": "buffalo",
    "faq": "capybara",
    "guide/settings": "dormouse",
    "guide/backups": "echidna",
    "guide/upgrades": "flamingo",
    "reference/commands": "gazelle",
}


def prose(word):
    """Returns three paragraphs, which are enough to pass for a page's main text."""
    return (
        f"The {word} service keeps a record of every request that it has answered, and writes it to disk at night.\n\n"
        f"Before you change how the {word} is set up, stop it and copy its folder, so that you can always go back.\n\n"
        f"If the {word} does not start again, read the last lines of its log. They usually name the missing file."
    )
