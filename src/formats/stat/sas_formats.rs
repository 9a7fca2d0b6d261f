//! Which of SAS's display formats mark a date or a time.

use super::time::{Clock, Moment};
use super::variable::Kind;

/// Formats by name, without their width. Those that print part of a datetime, such as DTDATE, still hold one.
const SAS_FORMATS: [(Moment, &str); 3] = [
    (
        Moment::Date,
        "B8601DA DATE DAY DOWNAME E8601DA EURDFDD EURDFDE EURDFDN EURDFDWN EURDFMN EURDFMY EURDFWDX EURDFWKX IS8601DA \
         JULDAY JULIAN MINGUO MONNAME MONTH MONYY NENGO NLDATE NLDATEL NLDATEM NLDATEMD NLDATEMN NLDATES NLDATEW \
         NLDATEWN NLDATEYM NLDATEYQ NLDATEYR NLDATEYW QTR QTRR WEEKDATE WEEKDATX WEEKDAY WEEKU WEEKV WEEKW WORDDATE \
         WORDDATX YEAR YYMON",
    ),
    (
        Moment::Timestamp,
        "B8601DN B8601DT B8601DX B8601DZ B8601LX DATEAMPM DATETIME DTDATE DTMONYY DTWKDATX DTYEAR DTYYQC E8601DN E8601DT \
         E8601DX E8601DZ E8601LX EURDFDT IS8601DN IS8601DT IS8601DZ MDYAMPM NLDATM NLDATMAP NLDATML NLDATMM NLDATMS \
         NLDATMW",
    ),
    (
        Moment::Time,
        "B8601LZ B8601TM B8601TZ E8601LZ E8601TM E8601TZ HHMM HOUR IS8601LZ IS8601TM IS8601TZ MMSS NLTIMAP NLTIME TIME \
         TIMEAMPM TOD",
    ),
];

/// Date formats that may end in a letter for their separator.
const SAS_SEPARATED: [&str; 7] = ["DDMMYY", "MMDDYY", "MMYY", "YYMM", "YYMMDD", "YYQ", "YYQR"];

/// What a numeric SAS variable with this format holds.
pub fn sas_kind(format: &str, clock: Clock) -> Kind {
    let name = format.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_ascii_uppercase();
    let separated = |stem: &&str| matches!(name.strip_prefix(stem), Some("" | "B" | "C" | "D" | "N" | "P" | "S"));
    let listed = SAS_FORMATS.iter().find(|(_, names)| names.split(' ').any(|known| known == name));
    let moment = listed.map(|(moment, _)| *moment).or(SAS_SEPARATED.iter().any(separated).then_some(Moment::Date));
    moment.map_or(Kind::Double, |moment| Kind::Temporal(moment, clock))
}
