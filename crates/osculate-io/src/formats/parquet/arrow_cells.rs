//! The cells of Arrow arrays, as numbers or as text.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use chrono::{NaiveDateTime, NaiveTime};
use osculate::Notation;
use osculate::internal::{SECONDS_PER_DAY, duration_level};

use crate::CellType;
use crate::cells::{Kind, date};

/// The kind that a type has unless another is forced. Lists, maps and structures have none.
pub(super) fn natural_kind(data_type: &DataType) -> Option<Kind> {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Some(Kind::Categories),
        Dictionary(_, values) => natural_kind(values).map(|_| Kind::Categories),
        Date32 | Date64 | Timestamp(..) => Some(Kind::Dates),
        Time32(_) | Time64(_) | Duration(_) => Some(Kind::Durations),
        Null | Boolean => Some(Kind::Numbers),
        other => other.is_numeric().then_some(Kind::Numbers),
    }
}

pub(super) fn notation(data_type: &DataType) -> Notation {
    use DataType::*;
    match data_type {
        Boolean => Notation::Truth,
        Time32(_) | Time64(_) | Duration(_) => Notation::Duration,
        _ => Notation::Plain,
    }
}

/// The type in which a copy of such cells loses nothing.
pub(super) fn cell_type(data_type: &DataType) -> CellType {
    match data_type {
        DataType::Boolean => CellType::Truth,
        DataType::Float64 => CellType::Number,
        DataType::Float32 => CellType::Single,
        DataType::UInt64 => CellType::Unsigned,
        DataType::Date32 => CellType::Date,
        DataType::Timestamp(unit, zone) => {
            CellType::Moment { in_nanoseconds: *unit == TimeUnit::Nanosecond, is_zoned: zone.is_some() }
        }
        &(DataType::Decimal32(precision, scale @ 0..)
        | DataType::Decimal64(precision, scale @ 0..)
        | DataType::Decimal128(precision, scale @ 0..)) => CellType::Decimal { precision, scale: scale as u8 },
        other if other.is_integer() => CellType::Integer,
        _ => CellType::Text,
    }
}

fn converted<T: ArrowPrimitiveType>(array: &dyn Array, convert: impl Fn(T::Native) -> f64) -> Vec<f64> {
    array.as_primitive::<T>().values().iter().map(|&value| convert(value)).collect()
}

/// Times and durations count in days, as dates do. None for text.
pub(super) fn numbers(array: &dyn Array) -> Option<Vec<f64>> {
    use DataType::*;
    let days = |unit: &TimeUnit| {
        let per_second: i64 = match unit {
            TimeUnit::Second => 1,
            TimeUnit::Millisecond => 1_000,
            TimeUnit::Microsecond => 1_000_000,
            TimeUnit::Nanosecond => 1_000_000_000,
        };
        let per_day = per_second * SECONDS_PER_DAY as i64;
        let in_days = |ticks: i64| ticks.div_euclid(per_day) as f64 + ticks.rem_euclid(per_day) as f64 / per_day as f64;
        let data = array.to_data();
        match array.data_type() {
            Time32(_) => data.buffer::<i32>(0)[..array.len()].iter().map(|&ticks| in_days(ticks.into())).collect(),
            _ => data.buffer::<i64>(0)[..array.len()].iter().map(|&ticks| in_days(ticks)).collect(),
        }
    };
    let scaled = |value: f64, scale: &i8| value / 10f64.powi((*scale).into());
    let mut values: Vec<f64> = downcast_integer_array!(
        array => array.values().iter().map(|&value| value as f64).collect(),
        Null => vec![f64::NAN; array.len()],
        Boolean => array.as_boolean().values().iter().map(f64::from).collect(),
        Float16 => converted::<Float16Type>(array, f64::from),
        Float32 => converted::<Float32Type>(array, f64::from),
        Float64 => converted::<Float64Type>(array, f64::from),
        Decimal32(_, scale) => converted::<Decimal32Type>(array, |value| scaled(value.into(), scale)),
        Decimal64(_, scale) => converted::<Decimal64Type>(array, |value| scaled(value as f64, scale)),
        Decimal128(_, scale) => converted::<Decimal128Type>(array, |value| scaled(value as f64, scale)),
        Decimal256(_, scale) => {
            converted::<Decimal256Type>(array, |value| scaled(value.to_string().parse().unwrap_or(f64::NAN), scale))
        }
        Date32 => converted::<Date32Type>(array, f64::from),
        Date64 => days(&TimeUnit::Millisecond),
        Timestamp(unit, _) | Time32(unit) | Time64(unit) | Duration(unit) => days(unit),
        _ => return None,
    );
    if let Some(nulls) = array.nulls() {
        values.iter_mut().zip(nulls).filter(|(_, is_valid)| !is_valid).for_each(|(value, _)| *value = f64::NAN);
    }
    Some(values)
}

/// Each cell as a CSV file would hold it, with nothing for a null.
pub(super) fn texts(array: &dyn Array) -> Vec<Cow<'_, str>> {
    use DataType::*;
    fn shown<'a, T: ToString>(cells: impl Iterator<Item = Option<T>>) -> Vec<Cow<'a, str>> {
        cells.map(|cell| cell.map(|cell| cell.to_string().into()).unwrap_or_default()).collect()
    }
    fn borrowed<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Vec<Cow<'a, str>> {
        cells.map(|cell| cell.unwrap_or_default().into()).collect()
    }
    // Old writers store text as plain bytes; identifiers such as UUIDs are shown in hexadecimal.
    fn decoded<'a>(cells: impl Iterator<Item = Option<&'a [u8]>>) -> Vec<Cow<'a, str>> {
        let hexadecimal = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into();
        let cells = cells.map(Option::unwrap_or_default);
        cells.map(|bytes| std::str::from_utf8(bytes).map_or_else(|_| hexadecimal(bytes), Cow::Borrowed)).collect()
    }
    // As days they would keep only their milliseconds.
    fn moments<'a, T: ArrowTimestampType>(array: &dyn Array) -> Vec<Cow<'a, str>> {
        let array = array.as_primitive::<T>();
        let show = |moment: NaiveDateTime| {
            if moment.time() == NaiveTime::MIN { moment.date().to_string() } else { moment.to_string() }
        };
        shown((0..array.len()).map(|row| array.value_as_datetime(row).filter(|_| array.is_valid(row)).map(show)))
    }
    // Long identifiers would lose digits as floats.
    fn decimals<'a, T: DecimalType>(array: &dyn Array) -> Vec<Cow<'a, str>> {
        let array = array.as_primitive::<T>();
        let trimmed = |text: String| match text.contains('.') {
            true => text.trim_end_matches('0').trim_end_matches('.').into(),
            false => text,
        };
        shown((0..array.len()).map(|row| array.is_valid(row).then(|| trimmed(array.value_as_string(row)))))
    }
    downcast_integer_array!(
        array => shown(array.iter()),
        Utf8 => borrowed(array.as_string::<i32>().iter()),
        LargeUtf8 => borrowed(array.as_string::<i64>().iter()),
        Utf8View => borrowed(array.as_string_view().iter()),
        Binary => decoded(array.as_binary::<i32>().iter()),
        LargeBinary => decoded(array.as_binary::<i64>().iter()),
        BinaryView => decoded(array.as_binary_view().iter()),
        FixedSizeBinary(_) => decoded(array.as_fixed_size_binary().iter()),
        Boolean => shown(array.as_boolean().iter()),
        Float32 => shown(array.as_primitive::<Float32Type>().iter()),
        Timestamp(TimeUnit::Microsecond, _) => moments::<TimestampMicrosecondType>(array),
        Timestamp(TimeUnit::Nanosecond, _) => moments::<TimestampNanosecondType>(array),
        Decimal32(..) => decimals::<Decimal32Type>(array),
        Decimal64(..) => decimals::<Decimal64Type>(array),
        Decimal128(..) => decimals::<Decimal128Type>(array),
        Decimal256(..) => decimals::<Decimal256Type>(array),
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let levels = texts(dictionary.values());
            let keys = numbers(dictionary.keys()).unwrap_or_default();
            let level = |key: f64| levels.get(key as usize).filter(|_| !key.is_nan()).cloned().unwrap_or_default();
            keys.into_iter().map(level).collect()
        }
        other => {
            let is_date = natural_kind(other) == Some(Kind::Dates);
            let show = |value: f64| match notation(other) { _ if is_date => date::format(value), Notation::Duration => duration_level(value), _ => (value + 0.0).to_string() };
            shown(numbers(array).unwrap_or_default().into_iter().map(|value| (!value.is_nan()).then(|| show(value))))
        }
    )
}
