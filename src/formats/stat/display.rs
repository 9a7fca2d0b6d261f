//! Display formats, and their counterparts in the other packages.

use super::sas_formats::sas_kind;
use super::time::{Clock, Moment};
use super::variable::Kind;
use crate::sql::codebook::Codebook;

/// SPSS's formats, each at the number that a file has for it.
const SPSS_NAMES: &str = " A AHEX COMMA DOLLAR F IB PIBHEX P PIB PK RB RBHEX   Z N E   DATE TIME DATETIME ADATE JDATE DTIME WKDAY \
                          MONTH MOYR QYR WKYR PCT DOT CCA CCB CCC CCD CCE EDATE SDATE MTIME YMDHMS";
/// Those that mean the same in SAS.
const SHARED_NAMES: [&str; 6] = ["F", "COMMA", "DOLLAR", "E", "TIME", "DATETIME"];

/// For numbers and text: the names in SAS and SPSS, and what stands before and after the size in Stata.
const SIZED: [(&str, &str, [&str; 2]); 11] = [
    ("", "F", ["%", "f"]),
    ("F", "F", ["%", "f"]),
    ("COMMA", "COMMA", ["%", "fc"]),
    ("COMMA", "COMMA", ["%", "gc"]),
    ("E", "E", ["%", "e"]),
    ("Z", "N", ["%0", "f"]),
    ("BEST", "", ["%", "g"]),
    ("DOLLAR", "DOLLAR", ["", ""]),
    ("COMMAX", "DOT", ["", ""]),
    ("$", "A", ["%", "s"]),
    ("$CHAR", "A", ["%", "s"]),
];

/// For dates and times: SAS's, SPSS's and Stata's. The first two match by name, at any width.
const TEMPORAL: [[&str; 3]; 10] = [
    ["DATE9.", "DATE11", "%td"],
    ["YYMMDD10.", "SDATE10", "%tdCCYY-NN-DD"],
    ["E8601DA10.", "SDATE10", "%tdCCYY-NN-DD"],
    ["MMDDYY10.", "ADATE10", "%tdNN/DD/CCYY"],
    ["DDMMYY10.", "EDATE10", "%tdDD/NN/CCYY"],
    ["MONYY7.", "MOYR8", "%tdMon_CCYY"],
    ["DATETIME20.", "DATETIME20", "%tc"],
    ["E8601DT19.", "YMDHMS19", "%tcCCYY-NN-DD_HH:MM:SS"],
    ["TIME8.", "TIME8", "%tcHH:MM:SS"],
    ["HHMM5.", "TIME5", "%tcHH:MM"],
];

/// A format of SAS or SPSS.
pub struct Display {
    pub name: String,
    pub width: u16,
    pub decimals: u16,
}

fn spss_number(name: &str) -> Option<usize> {
    SPSS_NAMES.split(' ').position(|own| own == name).filter(|_| !name.is_empty())
}

impl Display {
    pub fn parse(text: &str) -> Option<Self> {
        let (start, decimals) = text.split_once('.').unwrap_or((text, ""));
        let name = start.trim_end_matches(|c: char| c.is_ascii_digit());
        let number = |digits: &str| if digits.is_empty() { Some(0) } else { digits.parse().ok() };
        let is_name = name.strip_prefix('$').unwrap_or(name).chars().all(|c| c.is_alphanumeric() || c == '_');
        is_name.then_some(Self {
            name: name.to_owned(),
            width: number(&start[name.len()..])?,
            decimals: number(decimals)?,
        })
    }

    /// None for no format at all.
    pub fn as_sas(&self) -> Option<String> {
        let digits = |number: u16| if number == 0 { String::new() } else { number.to_string() };
        Some(format!("{}{}.{}", self.name, digits(self.width), digits(self.decimals)))
            .filter(|text| text != "." && text != "$.")
    }

    /// All that a SAS file says of a variable, with the width of one that is text.
    pub fn in_codebook(&self, width: Option<usize>) -> Codebook {
        Codebook { format: self.as_sas(), length: width.map(|width| width as u32), ..Codebook::default() }
    }

    pub fn from_spss(packed: u32) -> Option<Self> {
        let name = SPSS_NAMES.split(' ').nth((packed >> 16 & 0xff) as usize).filter(|name| !name.is_empty())?;
        Some(Self { name: name.to_owned(), width: (packed >> 8 & 0xff) as u16, decimals: (packed & 0xff) as u16 })
    }

    pub fn packed_for_spss(&self) -> Option<u32> {
        let (width, decimals) = (u8::try_from(self.width).ok()?, u8::try_from(self.decimals).ok()?);
        Some((spss_number(&self.name.to_ascii_uppercase())? as u32) << 16 | u32::from(width) << 8 | u32::from(decimals))
    }

    pub fn as_spss(&self) -> String {
        let Self { name, width, decimals } = self;
        if *decimals > 0 || name == "F" { format!("{name}{width}.{decimals}") } else { format!("{name}{width}") }
    }
}

/// What a number with this format of SPSS's holds.
pub fn spss_kind(packed: u32) -> Kind {
    let moment = match packed >> 16 & 0xff {
        // DATE, ADATE, JDATE, MOYR, QYR, WKYR, EDATE, SDATE
        20 | 23 | 24 | 28..=30 | 38 | 39 => Moment::Date,
        21 => Moment::Time,
        // DATETIME, YMDHMS
        22 | 41 => Moment::Timestamp,
        _ => return Kind::Double,
    };
    Kind::Temporal(moment, Clock::Spss)
}

pub fn stata_kind(format: &str) -> Kind {
    use dta::stata::temporal::TemporalKind;
    let format = format.replacen("%-", "%", 1);
    // A datetime format that shows no century, year, month or day is how Stata holds a time of day.
    let shows_date = |mask: &str| mask.is_empty() || mask.contains(['C', 'c', 'Y', 'y', 'N', 'n', 'D', 'd', 'J', 'j']);
    let moment = match TemporalKind::from_format(&format) {
        Some(TemporalKind::Date) => Moment::Date,
        Some(TemporalKind::DateTime) if shows_date(&format[3..]) => Moment::Timestamp,
        Some(TemporalKind::DateTime) => Moment::Time,
        None if format.ends_with('s') => return Kind::Text,
        _ => return Kind::Double,
    };
    Kind::Temporal(moment, Clock::Stata)
}

/// Whether that package would read this text as a format of its own.
pub fn is_native(format: &str, package: Clock) -> bool {
    let Some(own) = Display::parse(&format.to_ascii_uppercase()) else {
        return package == Clock::Stata && format.starts_with('%');
    };
    let is_spss = !format.ends_with('.') && own.width > 0 && own.packed_for_spss().is_some();
    match package {
        Clock::Stata => false,
        Clock::Spss => is_spss && !(own.name == "Z" && own.decimals > 0),
        _ => !is_spss || own.name == "Z" || format.contains('.') && SHARED_NAMES.contains(&own.name.as_str()),
    }
}

fn counterpart(format: &str, to: Clock) -> Option<String> {
    let packages = [Clock::Sas, Clock::Spss, Clock::Stata];
    let from = packages.iter().position(|&package| is_native(format, package))?;
    let (to, format) = (packages.iter().position(|&own| own == to)?, format.replacen("%-", "%", 1));
    let name_of = |text: &str| Display::parse(text).map_or(text.to_owned(), |own| own.name.to_ascii_uppercase());
    if let Some(row) = TEMPORAL.iter().find(|row| name_of(row[from]) == name_of(&format)) {
        return Some(row[to].to_owned());
    }
    let size = |(sas, spss, [before, after]): &(&str, &str, [&str; 2])| match from {
        2 => {
            let size = format.strip_prefix(before)?.strip_suffix(after).filter(|size| !size.starts_with('0'))?;
            Display::parse(size).filter(|own| own.name.is_empty())
        }
        _ => Display::parse(&format).filter(|own| own.name.eq_ignore_ascii_case([sas, spss][from])),
    };
    let ((sas, spss, [before, after]), own) = SIZED.iter().find_map(|row| Some((row, size(row)?)))?;
    let (width, decimals) = (if own.width == 0 { 12 } else { own.width }, own.decimals);
    match to {
        0 => Display { name: (*sas).into(), width, decimals }.as_sas(),
        1 => Some(Display { name: (*spss).into(), width: width.min(40), decimals }.as_spss())
            .filter(|_| !spss.is_empty()),
        _ if *after == "s" => Some(format!("%{width}s")),
        _ => Some(format!("{before}{width}.{decimals}{after}")).filter(|_| !before.is_empty()),
    }
}

/// A format as that package writes it, if it has it and it suits a column of this kind.
pub fn translate(format: &str, kind: Kind, to: Clock) -> Option<String> {
    let is_own = is_native(format, to);
    let found = if is_own { format.to_owned() } else { counterpart(format, to)? };
    let shown = match to {
        Clock::Stata => stata_kind(&found),
        Clock::Spss => match Display::parse(&found)?.packed_for_spss()? {
            packed if packed >> 16 <= 2 => Kind::Text,
            packed => spss_kind(packed),
        },
        _ if found.starts_with('$') => Kind::Text,
        _ => sas_kind(&found, to),
    };
    let suits = match (kind, shown) {
        (Kind::Text | Kind::Temporal(..), _) => kind == shown,
        // A bare number counts from its own package's epoch.
        (_, Kind::Temporal(..)) => is_own,
        _ => shown != Kind::Text,
    };
    suits.then_some(found)
}

pub fn is_display_format(text: &str) -> bool {
    (1..=256).contains(&text.len())
        && [Clock::Sas, Clock::Spss, Clock::Stata].into_iter().any(|package| is_native(text, package))
}
