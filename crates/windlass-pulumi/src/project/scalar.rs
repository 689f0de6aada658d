//! Unquoted YAML scalars, typed as Pulumi types them (Go's yaml.v3), so that a program sees the same values.

use jiff::civil::Date;
use serde_json::Value as Json;
use windlass_model::Value;

/// `None` for the infinities and NaN, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Json> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Json::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(text.strip_prefix(['+', '-']).unwrap_or(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => timestamp(text).map(Json::String).or_else(|| number(text)).unwrap_or_else(|| text.into()),
    })
}

/// Whether every YAML reader takes `text` for this same string without quotes.
pub fn can_be_plain(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+=@".contains(c))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn number(text: &str) -> Option<Json> {
    let digits = match text.chars().next()? {
        '0'..='9' | '+' | '-' => text.replace('_', ""),
        '.' => text.to_owned(),
        _ => return None,
    };
    integer(&digits).or_else(|| Value::from_f64(digits.parse().ok()?)?.to_json())
}

fn integer(text: &str) -> Option<Json> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text).to_ascii_lowercase();
    let (radix, digits) = [(16, "0x"), (2, "0b"), (8, "0o"), (8, "0"), (10, "")]
        .into_iter()
        .find_map(|(radix, prefix)| Some((radix, unsigned.strip_prefix(prefix)?)))?;
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(magnitude).map(Json::from) } else { Some(magnitude.into()) }
}

/// A date or time reaches the program as Go prints it: `2024-01-02 00:00:00 +0000 UTC`.
fn timestamp(text: &str) -> Option<String> {
    let (date, time) = text.split_at(text.find(['T', 't', ' ']).unwrap_or(text.len()));
    let [year, month, day] = fields(date, '-').filter(|_| date.find('-') == Some(4))?;
    let date = Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let (clock, zone) = match time.split_at_checked(1) {
        None => ("0:0:0", "Z"),
        Some((" ", clock)) => (clock, "Z"),
        Some((_, time)) => time.split_at(time.find(['Z', '+', '-'])?),
    };
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let [hour, minute, second] = fields(clock, ':')?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    if hour > 23 || minute > 59 || second > 59 || !is_digits(fraction) {
        return None;
    }
    let fraction = format!(".{fraction:.9}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    let zone = match zone {
        "Z" => "+0000 UTC".to_owned(),
        _ if zone.len() == 6 && fields::<2>(&zone[1..], ':').is_some() => format!("{0} {0}", zone.replace(':', "")),
        _ => return None,
    };
    Some(format!("{date} {hour:02}:{minute:02}:{second:02}{fraction} {zone}"))
}

fn fields<const N: usize>(text: &str, separator: char) -> Option<[i16; N]> {
    let parse = |field: &str| field.parse().ok().filter(|_| field.bytes().all(|byte| byte.is_ascii_digit()));
    text.split(separator).map(parse).collect::<Option<Vec<_>>>()?.try_into().ok()
}
