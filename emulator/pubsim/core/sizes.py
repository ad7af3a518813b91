"""Units of size, and text that must fit one."""

MIB = 1 << 20
GIB = 1 << 30
TIB = 1 << 40


def cut_to_bytes(text: str, size_bytes: int) -> str:
    """The longest beginning whose UTF-8 fits."""
    return text.encode()[:size_bytes].decode(errors="ignore")
