//! Kubernetes quantities, compared by their exact value.

/// Billionths, to which the API server rounds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

impl Quantity {
    /// `None` for what is not a quantity, or is far beyond what Kubernetes can hold.
    pub fn parse(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let (twos, tens) = scale(suffix)?;
        let scaled = digits.checked_mul(1 << twos)?;
        let tens = tens.checked_add(9)?.checked_sub(fraction.len().try_into().ok()?)?;
        let power = 10_u128.checked_pow(tens.unsigned_abs())?;
        let size = i128::try_from(if tens < 0 { scaled.div_ceil(power) } else { scaled.checked_mul(power)? }).ok()?;
        Some(Self(if text.starts_with('-') { -size } else { size }))
    }
}

/// The powers of two and of ten that a suffix stands for.
fn scale(suffix: &str) -> Option<(u32, i32)> {
    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].into_iter().zip(1..).map(|(name, step)| (name, (10 * step, 0)));
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].into_iter().zip(-3..);
    let mut named = binary.chain(decimal.map(|(name, step)| (name, (0, 3 * step))));
    match named.find(|(name, _)| *name == suffix) {
        Some((_, scale)) => Some(scale),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in
            [("0.5", "500m"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), (".1", "+100m"), ("1E", "1E18"), ("0.1n", "1n")]
        {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a} and {b}");
        }
    }

    #[test]
    fn amounts_that_a_float_would_confuse_are_ordered() {
        for (less, more) in [("1G", "1Gi"), ("9007199254740992", "9007199254740993"), ("-1", "1n")] {
            assert!(Quantity::parse(less).unwrap() < Quantity::parse(more).unwrap(), "{less} and {more}");
        }
    }

    #[test]
    fn anything_else_is_refused() {
        for text in ["", "Gi", "1GB", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e2147483647", "1e-2147483648", "１"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
