"""What text shows about how it was read: numbers or dates, and near twins."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from typing import Any, TypeAlias

from fastgnb._core.values import GAP_CODE, UNSEEN_CODE, Classes, Levels, folded, shown
from fastgnb._errors import warn

# Warnings about the data, each under a key by which it is given only once.
Advice: TypeAlias = dict[Any, str]
# Up to this many levels, text such as 2, 3, 4, 5more is taken for categories.
MOST_NUMERIC_LEVELS = 20

# Digits with any locale's separators, and maybe a sign, a currency, an exponent or a unit.
_DIGITS = r"[.,]?\d+(?:[.,'\u2019_\s]\d+)*\.?(?:[eE][-+]?\d+)?"
_NUMBER = rf"[-+\u2212(]?[$€£¥]?\s?-?{_DIGITS}(?:\s?[%$€£¥]|\s?°[CF]?|\s[a-z]{{1,3}})?\)?"
_DAY = r"\d{1,4}[-/. ](?:\d\d?|[A-Za-z]{3,9})[-/. ]\d{1,4}|[A-Za-z]{3,9}\.? \d\d?, \d{4}"
_TIME = r"\d\d?:\d\d[\d:.,+\- APMZUTC]*"
_DATE = rf"(?:{_DAY})(?:[T ]{_TIME})?|{_TIME}"
# A number such as 1.200.000 is no date, so numbers come first.
_NUMBER_OR_DATE = rf"(?!\d\d?\.\d\d?\.\d{{4}}$)(?P<number>{_NUMBER})|(?P<date>{_DATE})"


def _looks(texts: Iterable[str]) -> list[str | None]:
    """For each text, "number", "date" or None."""
    return [
        match and match.lastgroup for match in map(re.compile(_NUMBER_OR_DATE).fullmatch, texts)
    ]


def _first_twins(texts: Iterable[str], known: Levels | None = None) -> tuple[str, str] | None:
    """A known level or an earlier text, and the first text that is spelt nearly like it."""
    met: dict[str, str] = {}
    for text in texts:
        twin = (known and known.twin_of(text)) or met.setdefault(folded(text.strip()), text)
        if twin != text:
            return twin, text
    return None


def _likeness(twin: Any, level: Any) -> str:
    if not isinstance(twin, str):
        return "are equal as float32"
    if len({unicodedata.normalize("NFC", text).strip() for text in (twin, level)}) == 1:
        return "differ only in surrounding space or Unicode form"
    is_case = twin.casefold() == level.casefold()
    return "differ only in letter case" if is_case else "are spelt nearly alike"


def is_number_text(value: object) -> bool:
    try:
        return isinstance(value, str | bytes) and float(value) is not None
    except ValueError:
        return False


def review_levels(all_levels: Iterable[Levels], is_final: bool) -> Advice:
    """The warnings about a model's levels.

    Text that mostly looks like numbers or dates is an error once all rows are in. Until then it
    gets a warning, since later levels may yet outnumber those.
    """
    advice: Advice = {}
    for levels in all_levels:
        if levels.is_text:
            advice |= _Spellings(levels.name, []).advice(levels.values, levels.is_declared, None)
    errors = [message for (topic, _), message in advice.items() if topic == "misread"]
    if errors and is_final:
        raise ValueError("\n".join(errors))
    return advice


def check_new_levels(levels: Levels, added: Levels) -> Advice:
    """Raise if `added` cannot join these levels, and give the warnings about it."""
    new = levels.new_in(added)
    if not (new and added.is_text and (levels.is_text or not levels.values)):
        return {}
    if levels.spellings is None:
        levels.spellings = _Spellings(levels.name, levels.values)
    spellings: _Spellings = levels.spellings
    return spellings.advice(new, levels.is_declared or added.is_declared, levels)


def review_classes(classes: Classes) -> Advice:
    """The warning for labels that are spelt nearly alike. They stay apart, as in scikit-learn."""
    if classes.array.dtype.kind not in "OUT":
        return {}
    if (twins := _first_twins(str(x) for x in classes.labels if isinstance(x, str))) is None:
        return {}
    return {
        ("twins", "y"): f"y has the labels {twins[0]!a} and {twins[1]!a}, which "
        f"{_likeness(*twins)}. They stay two classes: respell one if they mean the same."
    }


def warn_of_unseen(
    levels: Levels, values: list[Any], codes: list[int], has_many_rows: bool
) -> None:
    """Warn of a query's distinct values if one is nearly a level, or if many rows have no level."""
    if (n_unseen := codes.count(UNSEEN_CODE)) == 0 or len(levels) == 0:
        return
    if has_many_rows and n_unseen > 1 and n_unseen + codes.count(GAP_CODE) == len(codes):
        warn(
            f"Column {levels.name!r} has none of the levels of training, and so is skipped. "
            f"It has {shown(values[codes.index(UNSEEN_CODE)])}, where "
            f"training had {shown(levels.values[0])}. Check that it is read as it was then."
        )
    elif twins := levels.first_twins(values, codes):
        level, twin = twins
        warn(
            f"Column {levels.name!r} has {shown(level)} where training had {shown(twin)}. They "
            f"{_likeness(twin, level)}, but the new one is skipped as unseen. If they mean the "
            "same, give it as in training."
        )


class _Spellings:
    """Tallies over a growing list of levels, so that a check takes time only for new ones."""

    def __init__(self, name: object, levels: list[Any]) -> None:
        self._name, self._levels = name, levels
        self._looks: dict[str | None, int] = {"number": 0, "date": 0, None: 0}

    def advice(self, new: list[Any], is_declared: bool, known: Levels | None) -> Advice:
        new = list(map(str, new))  # a declared column may have numbers among its text
        messages = {
            "misread": None if is_declared else self._misread(new),
            "case": self._twins(new, known),
        }
        return {(topic, self._name): text for topic, text in messages.items() if text}

    def _misread(self, new: list[str]) -> str | None:
        n_levels = len(self._levels) + len(new)
        if n_levels <= MOST_NUMERIC_LEVELS:
            return None
        for look in _looks(self._levels[sum(self._looks.values()) :]):
            self._looks[look] += 1
        new_looks = _looks(new)
        for look, message in (("number", self._about_numbers), ("date", self._about_dates)):
            if 2 * (self._looks[look] + new_looks.count(look)) > n_levels:
                # The first levels are examples enough, and a stream comes here for each new one.
                levels = self._levels[:MOST_NUMERIC_LEVELS] + new
                return message(dict(zip(levels, _looks(levels), strict=True)))
        return None

    def _about_numbers(self, looks: dict[str, str | None]) -> str:
        at_fault = [level for level in looks if not is_number_text(level)]
        if at_fault:
            worst = next((level for level in at_fault if looks[level] != "number"), at_fault[0])
            cause = f"but {shown(worst)} is not one. Read such values as numbers or as gaps"
        else:
            cause = f"such as {shown(next(iter(looks)))}. Convert it to numbers"
        return (
            f"Column {self._name!r} is text that mostly looks like numbers, {cause}, "
            "or list the column in categorical_features if its values are categories."
        )

    def _about_dates(self, looks: dict[str, str | None]) -> str:
        example = max(looks, key=lambda level: looks[level] == "date")
        return (
            f"Column {self._name!r} has dates or times as text, such as {shown(example)}. "
            "Turn them into numbers or drop the column, or list it in categorical_features."
        )

    def _twins(self, new: list[str], known: Levels | None) -> str | None:
        if (twins := _first_twins(new, known)) is None:
            return None
        return (
            f"Column {self._name!r} has the levels {shown(twins[0])} and {shown(twins[1])}, which "
            f"{_likeness(*twins)}. They stay apart: respell one if they mean the same."
        )
