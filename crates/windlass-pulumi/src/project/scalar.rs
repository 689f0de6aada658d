//! Unquoted YAML scalars, typed as Pulumi types them (Go's yaml.v3), so that a program sees the same values.

use jiff::civil::Date;
use serde_json::Value as Json;
use windlass_model::plain_scalar;

/// `None` for the infinities and NaN, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Json> {
    timestamp(text).map(Json::String).or_else(|| plain_scalar(text))
}

/// Whether every YAML reader takes `text` for this same string without quotes.
pub fn can_be_plain(text: &str) -> bool {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:+=@".contains(c))
        && !text.ends_with(':')
        && !WORDS.iter().any(|word| text.eq_ignore_ascii_case(word))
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
