"""Arrow columns to and from Python's values and pandas, with PySpark's own converters."""

import datetime
import decimal
from collections.abc import Callable, Sequence
from typing import Any

import pyarrow as pa
from pyspark.sql import types
from pyspark.sql.conversion import ArrowTableToRowsConversion, LocalDataToArrowConversion
from pyspark.sql.pandas.types import (
    _create_converter_from_pandas,
    _create_converter_to_pandas,
    to_arrow_type,
)

# What a plain UDF may return for each type. Spark makes anything else a null.
ACCEPTED: list[tuple[type, tuple[type, ...]]] = [
    (types.BooleanType, (bool,)),
    (types.IntegralType, (int,)),
    (types.DecimalType, (decimal.Decimal,)),
    (types.FractionalType, (float,)),
    (types.DateType, (datetime.date,)),
    (types.TimestampType, (datetime.datetime,)),
    (types.ArrayType, (list, tuple)),
    (types.MapType, (dict,)),
]


def lenient(kind: types.DataType) -> Callable[[Any], Any]:
    """Makes a plain UDF's result fit its type, as Spark does."""
    if isinstance(kind, types.StringType):
        return lambda v: v if v is None else str(v).lower() if isinstance(v, bool) else str(v)
    if isinstance(kind, types.StructType):
        fields = [(field.name, lenient(field.dataType)) for field in kind]

        def convert_struct(value: Any) -> Any:
            if value is None:
                return None
            if not isinstance(value, tuple | list):
                value = [
                    (value if isinstance(value, dict) else vars(value)).get(n) for n, _ in fields
                ]
            return tuple(convert(item) for (_, convert), item in zip(fields, value, strict=True))

        return convert_struct
    accepted = next((allowed for base, allowed in ACCEPTED if isinstance(kind, base)), (object,))
    excluded = bool if isinstance(kind, types.IntegralType) else ()
    inner = lenient(kind.elementType) if isinstance(kind, types.ArrayType) else None

    def convert(value: Any) -> Any:
        if not isinstance(value, accepted) or isinstance(value, excluded):
            return None
        return list(map(inner, value)) if inner else value  # type: ignore[call-overload]

    return convert


class Values:
    """Converts columns of one type."""

    def __init__(self, kind: types.DataType, zone: str) -> None:
        self.kind, self.zone = kind, zone
        self.arrow_type = to_arrow_type(kind)
        self.is_struct = isinstance(kind, types.StructType)
        fields = kind.fields if isinstance(kind, types.StructType) else []
        self.fields = [(field.name, Values(field.dataType, zone)) for field in fields]
        self.read = ArrowTableToRowsConversion._create_converter(kind, none_on_identity=True)
        self.write = LocalDataToArrowConversion._create_converter(kind, none_on_identity=True)
        self.fit = lenient(kind)
        self.plain = {pa.bool_(): bool, pa.float64(): float, pa.string(): str}.get(
            self.arrow_type, int if pa.types.is_integer(self.arrow_type) else None
        )
        self.pandas_converters: Any = None

    def to_python(self, column: Any) -> list[Any]:
        if self.plain is str or (self.plain and not column.null_count):
            return list(column.to_numpy(zero_copy_only=False).tolist())
        return list(map(self.read, column.to_pylist()) if self.read else column.to_pylist())

    def from_python(self, values: list[Any], strict: bool = True) -> Any:
        if not self.plain or not set(map(type, values)) <= {self.plain, type(None)}:
            values = values if strict else list(map(self.fit, values))
            values = list(map(self.write, values)) if self.write else values
        try:
            return pa.array(values, self.arrow_type)
        except pa.ArrowInvalid, pa.ArrowTypeError:
            return pa.array(values).cast(self.arrow_type, safe=strict)

    def converters(self) -> Any:
        self.pandas_converters = self.pandas_converters or (
            _create_converter_to_pandas(self.kind, timezone=self.zone, struct_in_pandas="dict"),
            _create_converter_from_pandas(self.kind, timezone=self.zone),
        )
        return self.pandas_converters

    def to_series(self, column: Any) -> Any:
        series = column.to_pandas(date_as_object=True, coerce_temporal_nanoseconds=True)
        return self.converters()[0](series)

    def to_frame(self, columns: Sequence[Any]) -> Any:
        import pandas

        series = [values.to_series(c) for (_, values), c in zip(self.fields, columns, strict=True)]
        frame = pandas.DataFrame(dict(enumerate(series)), copy=False)
        frame.columns = pandas.Index([name for name, _ in self.fields])
        return frame

    def to_pandas(self, column: Any) -> Any:
        return self.to_frame(column.flatten()) if self.is_struct else self.to_series(column)

    def from_series(self, series: Any) -> Any:
        if series.dtype == "category":
            series = series.astype(series.dtype.categories.dtype)
        series = self.converters()[1](series)
        try:
            return pa.Array.from_pandas(series, type=self.arrow_type)
        except pa.ArrowException:
            return pa.Array.from_pandas(series).cast(self.arrow_type)

    def from_frame(self, frame: Any) -> list[Any]:
        """Columns match by name if they have names, and otherwise by position."""
        if getattr(frame, "ndim", None) != 2:
            raise TypeError(f"The function must give a pandas.DataFrame, not {type(frame)}.")
        if frame.empty:
            return [pa.array([], values.arrow_type) for _, values in self.fields]
        given, names = list(frame.columns), [name for name, _ in self.fields]
        by_name = any(isinstance(name, str) for name in given)
        if not set(names) <= set(given) if by_name else len(given) != len(names):
            raise ValueError(f"The function gave the columns {given}, but its schema has {names}.")
        return [
            values.from_series(frame[name if by_name else given[position]])
            for position, (name, values) in enumerate(self.fields)
        ]

    def from_pandas(self, result: Any) -> Any:
        if self.is_struct and getattr(result, "ndim", None) == 2:
            return pa.StructArray.from_arrays(self.from_frame(result), fields=list(self.arrow_type))
        if not hasattr(result, "iloc"):
            import pandas

            result = pandas.Series(result)
        return self.from_series(result)

    def from_arrow(self, table: Any) -> list[Any]:
        names = [name for name, _ in self.fields]
        by_name = set(names) <= set(table.column_names)
        if not by_name and len(names) != table.num_columns:
            raise ValueError(f"The function gave the columns {table.column_names}, not {names}.")
        return [
            table.column(name if by_name else position).cast(values.arrow_type)
            for position, (name, values) in enumerate(self.fields)
        ]

    def to_rows(self, table: Any) -> list[Any]:
        columns = [values.to_python(c) for (_, values), c in zip(self.fields, table, strict=True)]
        make = types.Row(*(name for name, _ in self.fields))
        rows = zip(*columns, strict=True) if columns else [()] * table.num_rows
        return [make(*row) for row in rows]

    def from_rows(self, rows: list[Any]) -> list[Any]:
        return list(self.from_python(rows).flatten())
