"""The public test sites' texts, and how to change them. Each topic has a word that no other page has."""

TOPICS = {
    "install": "aardvark",
    "usage": "buffalo",
    "faq": "capybara",
    "guide/settings": "dormouse",
    "guide/backups": "echidna",
    "guide/upgrades": "flamingo",
    "reference/commands": "gazelle",
}


class EditablePages:
    """A subclass keeps each page's source in `pages`. Its `_save` takes new sources, and an empty one deletes."""

    def edit_page(self, name, text):
        """Adds a paragraph."""
        self._save({name: f"{self.pages[name]}\n{text}\n"})

    def delete_page(self, name):
        self._save({name: ""})


def prose(word):
    """Returns three paragraphs, which are enough to pass for a page's main text."""
    return (
        f"The {word} service keeps a record of every request that it has answered, and writes it to disk at night.\n\n"
        f"Before you change how the {word} is set up, stop it and copy its folder, so that you can always go back.\n\n"
        f"If the {word} does not start again, read the last lines of its log. They usually name the missing file."
    )
