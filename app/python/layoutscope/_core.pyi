from typing import Any, final

version: str

class Error(ValueError):
    """Bad input. The message says what was found and what was expected."""

@final
class Borrowed:
    """Elements that stay where they are. `type` is a dtype's name or a NumPy type string, in place of the source's."""

    def __init__(self, source: object, type: str = "", packed: bool = False) -> None: ...

@final
class Made:
    """A new array."""

    @property
    def dtype(self) -> str: ...
    @property
    def bits(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def on_card(self) -> bool: ...
    def exported(self, typed: bool) -> Any:
        """For DLPack. Unless `typed`, as signed integers with the same bits. 4-bit elements come as flat bytes."""

@final
class Outcome:
    """What a command left."""

    @property
    def json(self) -> str: ...
    @property
    def text(self) -> str: ...
    @property
    def html(self) -> str: ...
    @property
    def notes(self) -> list[str]: ...
    @property
    def warnings(self) -> list[str]: ...
    @property
    def array(self) -> Made | None: ...
    def page(self) -> str | None: ...
    def restore(self) -> Made | None: ...

def run(
    command: str,
    keywords: dict[str, bool | str | bytes | list[str]],
    inputs: dict[str, Borrowed | memoryview | dict[str, Borrowed | str]],
    draws: bool,
) -> Outcome:
    """`inputs` stand for the files of those names: an array, a file's bytes, or a checkpoint."""

def keywords(command: str) -> dict[str, str]:
    """The help on each."""

def become_guest(program: bytes) -> None: ...
def end_other_threads_calls() -> None: ...
