"""One line of the tables of stored names."""


class Stored:
    """A class's path within prudent, and each renamed field as `stored_name="present_name"`."""

    def __init__(self, path: str, **renamed: str) -> None:
        self.module, _, self.name = f"prudent.{path}".rpartition(".")
        self.renamed = renamed
