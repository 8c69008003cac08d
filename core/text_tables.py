"""Read CSV files as people save them, a piece at a time. Arrow does the parsing."""

from __future__ import annotations

import codecs
import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from . import fields
from .errors import InputError

_DELIMITERS = ",;\t|"
_HEAD_BYTES, _HEAD_LINES = 1 << 20, 100
_LONGEST_LINE_SPLIT = 100_000
_PIECE_BYTES = 1 << 22
_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?")


class TextFormat(NamedTuple):
    """What a file cannot say of itself. None where the user has no such option."""

    encoding: str | None = None
    columns: Sequence[str] | None = None


class _Line(NamedTuple):
    number: int
    delimiter: str
    cells: list[str]


class TextTable:
    def __init__(self, path: Path, text_format: TextFormat) -> None:
        self._path, self._format = path, text_format
        self._encoding = text_format.encoding or "utf-8"
        with pa.input_stream(str(path)) as stream:
            head = stream.read(_HEAD_BYTES)
        try:
            # Letters that cannot be decoded do no harm in a title, or in a field that is not used.
            text = codecs.decode(head, self._encoding, "replace").lstrip("\ufeff")
        except LookupError as error:
            raise InputError(f"'{self._encoding}' is no encoding. Write it as cp1252.") from error
        if "\0" in text:
            raise self._wrong_encoding()
        lines = re.split(r"\r\n|\r|\n", text)
        self.likely_rows = len(lines) * path.stat().st_size / max(len(head), 1)
        self._skipped, self._delimiter, self.names = self._header(lines[:_HEAD_LINES])
        self._has_rows = any(lines[self._skipped :]) or len(head) == _HEAD_BYTES

    def pieces(self, columns: list[str]) -> Iterator[pd.DataFrame]:
        """Trimmed text, without empty rows. The index counts the rows from 1."""
        if repeated := [name for name in columns if self.names.count(name) > 1]:
            raise InputError(f"{self._path} has more than one column named '{repeated[0]}'.")
        first, ragged = 1, list[str]()
        try:
            for batch in self._batches(columns, ragged.append):
                values = [pc.utf8_trim_whitespace(column) for column in batch.columns]
                piece = pa.table(values, batch.column_names).to_pandas(
                    types_mapper=lambda _: pd.StringDtype("pyarrow")
                )
                piece.index += first
                first += len(piece)
                is_empty = np.all(
                    [pc.binary_length(column).to_numpy() == 0 for column in values], 0
                )
                yield piece[~is_empty] if is_empty.any() else piece
        except (UnicodeError, pa.ArrowInvalid) as error:
            if ragged:
                raise InputError(
                    f"{self._path} has {len(self.names)} columns, but this row has another number: "
                    f"'{ragged[0][:200]}'. Correct or delete it."
                ) from error
            if isinstance(error, UnicodeError) or "invalid UTF8" in str(error):
                raise self._wrong_encoding() from error
            if self._has_rows:
                raise
        if first == 1:
            yield pd.DataFrame(columns=columns, dtype="string[pyarrow]")

    def _batches(self, columns: list[str], refuse: Callable[[str], None]) -> pa.RecordBatchReader:
        def odd_row(row: pyarrow.csv.InvalidRow) -> str:
            """A comment, a footer or a row of delimiters holds no record."""
            is_remark = row.text.startswith("#") or row.actual_columns == 1
            if is_remark or not row.text.strip(f' "{self._delimiter}'):
                return "skip"
            refuse(row.text)
            return "error"

        encoding = codecs.lookup(self._encoding).name.replace("utf-8-sig", "utf-8")
        return pyarrow.csv.open_csv(
            str(self._path),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=_PIECE_BYTES,
                skip_rows=self._skipped,
                column_names=self.names,
                encoding=encoding,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter, newlines_in_values=True, invalid_row_handler=odd_row
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=columns, column_types=dict.fromkeys(columns, pa.large_string())
            ),
        )

    def _header(self, lines: list[str]) -> tuple[int, str, list[str]]:
        """The number of lines before the first record, the delimiter, and the columns' names."""
        split = [
            _Line(number, mark, [cell.strip() for cell in next(csv.reader([line], delimiter=mark))])
            for number, line in enumerate(lines)
            for mark in _DELIMITERS
            if line.strip(f" {_DELIMITERS}") and len(line) < _LONGEST_LINE_SPLIT
        ]
        if not split:
            raise InputError(f"{self._path} is empty.")
        header = max(split, key=lambda line: (_usual_names(line), len(line.cells)))
        if not _usual_names(header):
            # Decimal commas fill a line with commas, so any other delimiter that lines share wins.
            shapes = Counter((line.delimiter, len(line.cells)) for line in split if line.cells[1:])
            header = max(
                split,
                key=lambda line: (
                    shapes[line.delimiter, len(line.cells)] * (1 if line.delimiter == "," else 1.5)
                ),
            )
        names, skipped = header.cells, header.number + 1
        is_record = not _usual_names(header) and any(map(_NUMBER.fullmatch, names))
        if self._format.columns:
            if len(self._format.columns) > len(names):
                raise InputError(f"--columns names more than the {len(names)} in {self._path}.")
            names = [*self._format.columns, *[""] * (len(names) - len(self._format.columns))]
            skipped -= is_record
        elif is_record:
            option = ", or name the columns in their order, as in --columns lon,lat,time"
            raise InputError(
                f"{self._path} has no header row: it begins '{lines[header.number][:80]}'. "
                f"Add one{'' if self._format.columns is None else option}."
            )
        return skipped, header.delimiter, _fitted(names, split, header)

    def _wrong_encoding(self) -> InputError:
        option = ", or name its encoding, as in --encoding cp1252 or --encoding utf-16"
        return InputError(
            f"{self._path} is not {self._encoding.upper()} text. Save it as 'CSV UTF-8'"
            f"{'' if self._format.encoding is None else option}."
        )


def _usual_names(line: _Line) -> int:
    return len({cell for cell in line.cells if fields.is_usual(cell)})


def _fitted(names: list[str], split: list[_Line], header: _Line) -> list[str]:
    """Loggers end the header with a delimiter and not the rows, or the other way round."""
    rows = [
        line.cells
        for line in split
        if line.delimiter == header.delimiter and line.number > header.number and line.cells[1:]
    ]
    width = Counter(map(len, rows)).most_common(1)[0][0] if rows else len(names)
    is_padding = not any(names[width:]) and not any(any(row[len(names) :]) for row in rows)
    return [*names, *[""] * width][:width] if is_padding else names
