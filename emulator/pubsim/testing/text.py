"""Users' text, made safe for a terminal."""


def printable(text: str) -> str:
    """Control and direction-changing characters become escapes such as \\x1b."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)
