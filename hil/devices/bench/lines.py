"""The lines that a home-made stand prints, cut from its bytes and read as numbers."""

import codecs
import math
import re

from hil.spec.bench import split_line

LONGEST_LINE = 500  # characters
# Possessive throughout, since backtracking over many columns would hold up the process that stops the motor.
_NUMBER = r"([-+]?+(?:\d++(?:{point}\d*+)?+|{point}\d++)(?:e[-+]?+\d++)?+|[-+]?+(?:nan|inf|ovf))"


class Lines:
    """Only whole ones: the first may lack its start, and is left out."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unfinished, self._whole = "", False

    def feed(self, data: bytes) -> list[str]:
        """A line that is too long is given at once, so that a wrong baud rate shows without one ever ending."""
        *lines, self._unfinished = re.split(r"[\r\n]", self._unfinished + self._decoder.decode(data))
        if lines and not self._whole:
            lines, self._whole = lines[1:], True
        if len(self._unfinished) > LONGEST_LINE:
            lines.append(self._unfinished)
            self._unfinished, self._whole = "", False
        return [line for line in lines if line.strip()]


def _spaced_freely(text: str) -> str:
    characters = "".join(text.split())
    return r"\s*+".join(["", *map(re.escape, characters), ""]) if characters else r"\s++" * bool(text)


def _skipped(following: str, separators: str) -> str:
    """It never holds a separator, or a line with a column too many would shift the later ones."""
    return rf"([^\s{re.escape(separators + following.strip()[:1])}]*+)"


class LineReader:
    def __init__(self, form: str) -> None:
        self._form = form
        texts, self._columns = split_line(form.strip())
        between = "".join(texts)
        # Elsewhere, a comma may as well start a column that the form lacks.
        decimal_commas = ";" in between and "," not in between
        number = _NUMBER.format(point="[.,]" if decimal_commas else r"\.")
        separators = ";" if decimal_commas else ",;"
        fields = [
            _skipped(following, separators) if column.name == "_" else number
            for column, following in zip(self._columns, texts[1:], strict=True)
        ]
        pattern = "".join(_spaced_freely(text) + field for text, field in zip(texts, [*fields, ""], strict=True))
        self._pattern = re.compile(pattern, re.IGNORECASE | re.ASCII)

    def values(self, line: str) -> dict[str, float]:
        """In SI. Raises ValueError, with words that follow a quotation of the line."""
        if len(line) > LONGEST_LINE:
            raise ValueError(f"which goes on for over {LONGEST_LINE} characters. Check bench.baud, and that lines end")
        if not (found := self._pattern.fullmatch(line.strip())):
            raise ValueError(f"which is not '{self._form}'. Check bench.serial.line and bench.baud")
        values = {}
        for (name, scale), text in zip(self._columns, found.groups(), strict=True):
            if name != "_":
                values[name] = scale * float(text.replace(",", ".").lower().replace("ovf", "inf"))
                if not math.isfinite(values[name]):
                    raise ValueError(
                        f"whose {name} is '{text}'. Check that sensor, and that the sketch prints 0 at rest"
                    )
        return values
