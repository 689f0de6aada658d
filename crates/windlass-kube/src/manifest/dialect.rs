//! Three spellings that are text to kubectl and syntax, or an error, to a parser of YAML 1.2: `[cat, -]`, `[done:]`
//! and `"it\'s"`.
//!
//! Before parsing, the character at fault is swapped for one that means nothing to YAML, and each scalar then gets it
//! back. That is right in any context, so the swap need not know where it is, and no line or column moves.

use std::borrow::Cow;

// Unicode keeps these for a program's own use.
const DASH: char = '\u{fdd0}';
const COLON: char = '\u{fdd1}';
const BACKSLASH: char = '\u{fdd2}';
const STAND_INS: [char; 3] = [DASH, COLON, BACKSLASH];

/// `None` if the text is to be parsed as it is.
pub(super) fn disguise(text: &str) -> Option<String> {
    let (mut disguised, mut copied) = (String::new(), 0);
    for (index, _) in text.match_indices([',', ']', '}', '\'']) {
        if let Some(stand_in) = stand_in(&text.as_bytes()[..=index]) {
            disguised.push_str(&text[copied..index - 1]);
            disguised.push(stand_in);
            copied = index;
        }
    }
    (copied > 0 && !has_stand_in(text)).then(|| disguised + &text[copied..])
}

/// For the last character but one.
fn stand_in(start: &[u8]) -> Option<char> {
    match start {
        [before @ .., b'\''] => {
            (before.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1).then_some(BACKSLASH)
        }
        [.., before, b'-', _] if b" \t\r\n[{,".contains(before) => Some(DASH),
        [.., before, b':', _] if !b" \t\r\n[]{},\"'".contains(before) => Some(COLON),
        _ => None,
    }
}

fn has_stand_in(text: &str) -> bool {
    let starts = |rest: &str, start: &str| rest.get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    text.contains(STAND_INS) || text.split('\\').any(|rest| starts(rest, "ufdd") || starts(rest, "U0000fdd"))
}

pub(super) fn restore(scalar: &mut Cow<'_, str>, double_quoted: bool) {
    let original = |character| match character {
        DASH => Some('-'),
        COLON => Some(':'),
        BACKSLASH => (!double_quoted).then_some('\\'),
        other => Some(other),
    };
    if scalar.contains(STAND_INS) {
        *scalar = scalar.chars().filter_map(original).collect();
    }
}
