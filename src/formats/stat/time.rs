//! Dates and times. Every package stores them as plain numbers, and only a display format tells what they mean.

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;
/// About 27,000 years, well inside DuckDB's range.
const MAX_DAYS: f64 = 1e7;
/// To SAS, a year that 4000 divides has no 29 February. These are those days, counted from 1970.
const SAS_SKIPS: [i64; 4] = [741_501, 2_202_471, 3_663_441, 5_124_411];
/// 31 December 9999.
const LAST_DAY: i64 = 2_932_896;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Moment {
    Date,
    Time,
    Timestamp,
}

impl Moment {
    pub fn sql_type(self) -> &'static str {
        match self {
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Clock {
    Sas,
    /// SAS's units on the usual calendar, as in the transport files of lakeledger 0.1.0.
    SasGregorian,
    Spss,
    Stata,
}

impl Clock {
    /// Microseconds in one stored unit, and from the package's epoch to 1970.
    fn scale(self, moment: Moment) -> (i64, i64) {
        let unit = match (self, moment) {
            (Self::Sas | Self::SasGregorian | Self::Stata, Moment::Date) => DAY,
            (Self::Stata, _) => SECOND / 1000,
            _ => SECOND,
        };
        let days = if self == Self::Spss { 141_428 } else { 3653 };
        (unit, if moment == Moment::Time { 0 } else { days * DAY })
    }

    /// Days for a date, else microseconds. None when the SQL type cannot hold the number.
    pub(super) fn read(self, moment: Moment, number: f64) -> Option<i64> {
        let (unit, epoch) = self.scale(moment);
        if number.abs() * unit as f64 > MAX_DAYS * DAY as f64 {
            return None;
        }
        let rounded = |step: i64| {
            let fraction = (number - number.floor()) * unit as f64;
            number.floor() as i64 * unit + (fraction / step as f64).round() as i64 * step
        };
        // SPSS's doubles are 2 µs apart, so the whole millisecond that gives the same double is what was meant.
        let micros = if units(rounded(1000), unit) == number { rounded(1000) } else { rounded(1) } - epoch;
        let micros = micros + self.days_left_out(micros.div_euclid(DAY)) * DAY;
        match moment {
            Moment::Date => (micros % DAY == 0).then_some(micros / DAY),
            Moment::Time => (0..=DAY).contains(&micros).then_some(micros),
            Moment::Timestamp => Some(micros),
        }
    }

    /// None when reading the number back would give another value.
    pub(super) fn write(self, moment: Moment, value: i64) -> Option<f64> {
        let (unit, epoch) = self.scale(moment);
        let micros = if moment == Moment::Date { value.checked_mul(DAY)? } else { value };
        let skipped = SAS_SKIPS.iter().filter(|&&day| self == Self::Sas && day <= micros.div_euclid(DAY)).count();
        let number = units(micros.checked_add(epoch - skipped as i64 * DAY)?, unit);
        (self.read(moment, number) == Some(value)).then_some(number)
    }

    /// How far the package's count of days since 1970 is behind the calendar's.
    fn days_left_out(self, counted: i64) -> i64 {
        // R and Python count every leap day, and by their "never" nobody means 2 January 10000.
        if self != Self::Sas || counted == LAST_DAY {
            return 0;
        }
        SAS_SKIPS.iter().fold(0, |behind, &day| behind + i64::from(day <= counted + behind))
    }
}

fn units(micros: i64, unit: i64) -> f64 {
    micros.div_euclid(unit) as f64 + micros.rem_euclid(unit) as f64 / unit as f64
}
