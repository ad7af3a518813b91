"""Users' text, made safe for a terminal."""

from collections.abc import Mapping


def printable(text: str) -> str:
    """Control and direction-changing characters become escapes such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def preview(data: bytes, attributes: Mapping[str, str]) -> str:
    """A message on one line. Bytes that are not UTF-8 become escapes too."""
    pairs = ", ".join(f"{key}={value}" for key, value in attributes.items())
    return printable(data.decode(errors="backslashreplace") + (f"  [{pairs}]" if pairs else ""))
