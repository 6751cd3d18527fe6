//! The cycles of a date, each as arithmetic on its days since 1970, so that every export can follow it.

use super::Operator::{Add, Divide, Least, Modulo, Multiply, Subtract};
use super::{Arithmetic, Function, Operation, Operator, Variable};
use crate::data::SECONDS_PER_DAY;

/// 1 January 1970 was a Thursday.
const DAYS_SINCE_MONDAY: f64 = 3.0;
/// Counted from 1 March 1972, a leap day is the last of its four years. That holds from 1901 to 2099.
const AFTER_LEAP_DAY: f64 = 790.0;
const FOUR_YEARS: f64 = 1461.0;
const DAYS_BEFORE_MARCH: f64 = 59.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Cycle {
    /// From 0 up to 24, with its minutes and seconds as the fraction.
    Hour,
    /// From 0 on Monday to 6.
    Weekday,
    /// From 1 to 31. A leap day counts as the day before it.
    DayOfMonth,
    /// From 1 to 365. So it does here, and each date has one number in every year.
    DayOfYear,
}

impl Cycle {
    pub const ALL: [Self; 4] = [Self::Hour, Self::Weekday, Self::DayOfMonth, Self::DayOfYear];

    /// As a formula calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Weekday => "weekday",
            Self::DayOfMonth => "day_of_month",
            Self::DayOfYear => "day_of_year",
        }
    }

    /// The days that the data must span for the cycle to be told from a trend.
    pub fn least_span(self) -> f64 {
        match self {
            Self::Hour => 2.0,
            Self::Weekday => 14.0,
            Self::DayOfMonth => 90.0,
            Self::DayOfYear => 450.0,
        }
    }

    /// What turns days into it.
    pub fn steps(self) -> Vec<Operation> {
        let with =
            |operator: Operator, constant: f64| vec![Operation::Constant(constant), Operation::Combine(operator)];
        let floor = || vec![Operation::Apply(Function::Floor)];
        // Days hold a time of day only to rounding, which must not move midnight into the day before.
        let seconds = [with(Multiply, SECONDS_PER_DAY), with(Add, 0.5), floor()].concat();
        let day = [seconds.clone(), with(Divide, SECONDS_PER_DAY), floor()].concat();
        let in_four_years =
            [day.clone(), with(Subtract, AFTER_LEAP_DAY), with(Modulo, FOUR_YEARS), with(Least, FOUR_YEARS - 2.0)]
                .concat();
        match self {
            Self::Hour => [seconds, with(Modulo, SECONDS_PER_DAY), with(Divide, 3600.0)].concat(),
            Self::Weekday => [day, with(Add, DAYS_SINCE_MONDAY), with(Modulo, 7.0)].concat(),
            // From March on, every five months have 153 days.
            Self::DayOfMonth => {
                let fifths = [with(Modulo, 365.0), with(Multiply, 5.0), with(Add, 2.0), with(Modulo, 153.0)].concat();
                [in_four_years, fifths, with(Divide, 5.0), floor(), with(Add, 1.0)].concat()
            }
            Self::DayOfYear => {
                [in_four_years, with(Add, DAYS_BEFORE_MARCH), with(Modulo, 365.0), with(Add, 1.0)].concat()
            }
        }
    }

    pub fn of_column(self, name: &str) -> Variable {
        let value = Arithmetic([Arithmetic::of_column(name).0, self.steps()].concat());
        Variable { value, ..Variable::of_column(&format!("{}({name})", self.name())) }
    }
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, Datelike, Timelike};

    use super::*;
    use crate::Column;

    #[test]
    fn cycles_agree_with_a_calendar() {
        let seconds: Vec<i64> = (-600_000..1_100_000).step_by(37).map(|hour| 3600 * hour + 900 * (hour % 2)).collect();
        let days = Column::numbers("at", seconds.iter().map(|&at| at as f64 / SECONDS_PER_DAY).collect::<Vec<_>>());
        let [hours, weekdays, days_of_month, days_of_year] =
            Cycle::ALL.map(|cycle| cycle.of_column("at").value.evaluate("", &|_| Ok(&days)).unwrap().into_owned());
        for (row, &at) in seconds.iter().enumerate() {
            let moment = DateTime::from_timestamp(at, 0).unwrap();
            let is_after_leap_day = moment.date_naive().leap_year() && moment.ordinal() > 59;
            assert_eq!(hours[row], f64::from(moment.num_seconds_from_midnight()) / 3600.0);
            assert_eq!(weekdays[row], f64::from(moment.weekday().num_days_from_monday()));
            assert_eq!(
                days_of_month[row],
                f64::from(if moment.month() == 2 { moment.day().min(28) } else { moment.day() })
            );
            assert_eq!(days_of_year[row], f64::from(moment.ordinal() - u32::from(is_after_leap_day)), "{moment}");
        }
    }
}
