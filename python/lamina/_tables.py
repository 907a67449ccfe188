"""From data frames, and from arrays that need a schema, to the library's tables."""

import warnings
from collections.abc import Callable, Container, Iterable, Mapping
from inspect import currentframe
from pathlib import Path
from types import FrameType

import numpy as np

from . import _core
from ._arrays import Array, Values, as_rows, host_array, is_gap
from ._errors import ArgumentError, DataWarning


def is_frame(values: Values) -> bool:
    """Whether it has named columns, as a frame of pandas, Polars or Arrow, or a dict, has."""
    if isinstance(values, np.ndarray):
        return values.dtype.names is not None
    is_dict = isinstance(values, Mapping) and not hasattr(
        values, "nnz"
    )  # As a sparse matrix can be.
    return is_dict or hasattr(values, "columns")


def columns_of(values: Values, what: str) -> list[tuple[str, Values]]:
    """Each column with its name. Names that are all integers are no names."""
    if not is_frame(values):
        name = getattr(values, "name", None)
        array = as_rows(host_array(values), what)
        if isinstance(name, str) and array.shape[1] == 1:
            return [(name, values)]
        return [("", column) for column in array.T]
    if isinstance(values, np.ndarray):
        pairs = [(name, values[name]) for name in values.dtype.names or ()]
    elif hasattr(values, "items"):
        pairs = list(values.items())
    else:
        pairs = [(name, values[name]) for name in getattr(values, "column_names", values.columns)]
    is_unnamed = all(isinstance(name, int | np.integer) for name, _ in pairs)
    return [("" if is_unnamed else str(name), column) for name, column in pairs]


def names_of(values: Values) -> list[str]:
    """Empty unless each column has a name of its own."""
    names = [name for name, _ in columns_of(values, "the data")] if is_frame(values) else []
    return names if all(names) and len(set(names)) == len(names) else []


def by_name(values: Values, names: list[str], what: str) -> Values:
    """Just these columns, in this order. Where either side has no names, positions count."""
    if not names or names_of(values) in ([], names):
        return values
    columns = dict(columns_of(values, what))
    for name in names:
        if name not in columns:
            raise ArgumentError(f"{what} has no column {name!r}, which the model needs")
    return {name: columns[name] for name in names}


def is_categorical(column: Values) -> bool:
    kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    return kind.startswith(("categor", "enum", "dictionary"))


def _spell(value: object) -> str:
    """A gap is empty, and 1.0 is spelt as 1 is."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return "" if is_gap(value) else str(value)


def _spell_bools_as_numbers(value: object) -> str:
    return _spell(int(value) if isinstance(value, bool | np.bool_) else value)


def _is_pandas_text(values: Values) -> bool:
    if not hasattr(values, "factorize"):
        return False
    texts: Values = getattr(values.dtype, "categories", values)
    return texts.dtype.kind in ("O", "U")


def _distinct(values: Values) -> tuple[Iterable[object], Array]:
    """A column's different values, and each cell's position among them, or -1 for a gap."""
    if _is_pandas_text(values):  # pandas does it with no Python object for each cell.
        positions, distinct = values.factorize()
        return host_array(distinct), positions
    cells = host_array(values)
    if cells.dtype.kind != "O":
        return np.unique(cells, return_inverse=True)
    items = cells.tolist()
    places = {item: place for place, item in enumerate(dict.fromkeys(items))}
    return places, np.fromiter(map(places.__getitem__, items), np.intp, len(items))


def _coded(values: Values, spell: Callable[[object], str]) -> tuple[Array, list[str]]:
    """Each cell as a position among the column's texts."""
    distinct, positions = _distinct(values)
    texts: dict[str, int] = {}
    places = [texts.setdefault(text, len(texts)) for text in (*map(spell, distinct), "")]
    return np.array(places, np.float64)[positions], list(texts)


def _column(name: str, values: Values, *, labels: bool, wordy: bool) -> "_core.Column":
    spell = _spell if labels or wordy else _spell_bools_as_numbers
    if _is_pandas_text(values):
        return name, *_coded(values, spell), labels
    cells = host_array(values)
    if cells.ndim != 1 or cells.dtype.kind == "c":
        raise ArgumentError(f"the column {name!r} must have one real number, text or date a row")
    if cells.dtype.kind == "m":
        cells = cells / np.timedelta64(1, "s")
    elif cells.dtype.kind == "M":
        cells = cells.astype("datetime64[us]")
    if labels or wordy or cells.dtype.kind not in "biuf":
        return name, *_coded(cells, spell), labels
    return name, np.require(cells, np.float64, "A"), [], False


def table_of(
    values: Values, what: str, *, labels: bool = False, wordy: Container[str] = ()
) -> _core.Table:
    """`labels` are taken as spelt. The booleans in `wordy` columns are the words True and False."""
    columns = [
        _column(name, column, labels=labels, wordy=name in wordy)
        for name, column in columns_of(values, what)
    ]
    return _core.Table.make(columns, len(columns[0][1]) if columns else 0, what)


def warn_of(remarks: Iterable[str]) -> None:
    """The warnings name the caller's line."""
    for remark in remarks:
        level, frame = 1, currentframe()
        while frame is not None and _is_lamina(frame):
            level, frame = level + 1, frame.f_back
        warnings.warn(remark.removeprefix("warning: "), DataWarning, stacklevel=level)


def _is_lamina(frame: FrameType) -> bool:
    return Path(frame.f_code.co_filename).parent == Path(__file__).parent
