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
        let digits = format!("{whole}{fraction}");
        if digits.is_empty() || digits.contains('.') {
            return None;
        }
        let (twos, tens) = scale(suffix)?;
        let tens = i64::from(tens) + 9 - i64::try_from(fraction.len()).ok()?;
        let size = rounded_up(&doubled(&digits, twos), tens)?;
        Some(Self(if text.starts_with('-') { -size } else { size }))
    }

    /// What the API server stores for this amount in a list of resources, such as a container's limits.
    pub fn in_whole_thousandths(self) -> Self {
        const THOUSANDTH: i128 = 1_000_000;
        Self(self.0.saturating_add(self.0.signum() * (THOUSANDTH - 1)) / THOUSANDTH * THOUSANDTH)
    }
}

/// The digits of `number` times two to the power of `twos`, least significant first. No integer type would do:
/// Terraform writes a third with 155 digits.
fn doubled(number: &str, twos: u32) -> Vec<u64> {
    let (mut digits, mut product, mut carry) = (number.bytes().rev().peekable(), Vec::new(), 0);
    while digits.peek().is_some() || carry > 0 {
        carry += digits.next().map_or(0, |digit| u64::from(digit - b'0') << twos);
        product.push(carry % 10);
        carry /= 10;
    }
    product
}

/// Those digits times ten to the power of `tens`.
fn rounded_up(digits: &[u64], tens: i64) -> Option<i128> {
    let (dropped, kept) = digits.split_at(usize::try_from(-tens).unwrap_or(0).min(digits.len()));
    let whole = kept.iter().rev().try_fold(0_i128, |sum, digit| sum.checked_mul(10)?.checked_add((*digit).into()))?;
    let power = if whole == 0 || tens < 0 { 1 } else { 10_i128.checked_pow(tens.try_into().ok()?)? };
    whole.checked_mul(power)?.checked_add(dropped.iter().any(|digit| *digit > 0).into())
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
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Each suffix, and its worth in billionths.
    const UNITS: [(&str, i128); 9] = [
        ("n", 1),
        ("m", 1_000_000),
        ("", 1_000_000_000),
        ("e-2", 10_000_000),
        ("E+3", 1_000_000_000_000),
        ("G", 1_000_000_000_000_000_000),
        ("Ki", 1_000_000_000 << 10),
        ("Ti", 1_000_000_000 << 40),
        ("Ei", 1_000_000_000 << 60),
    ];

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn an_amount_is_its_digits_times_its_unit_rounded_away_from_zero(
            sign in "[+-]?",
            digits in "[0-9]{1,10}",
            point: prop::sample::Index,
            (suffix, unit) in prop::sample::select(&UNITS[..]),
        ) {
            let (whole, fraction) = digits.split_at(point.index(digits.len() + 1));
            let divisor = 10_i128.pow(fraction.len().try_into().unwrap());
            let size = (digits.parse::<i128>().unwrap() * unit + divisor - 1) / divisor;
            let expected = Quantity(if sign == "-" { -size } else { size });
            prop_assert_eq!(Quantity::parse(&format!("{sign}{whole}.{fraction}{suffix}")), Some(expected));
        }

        #[test]
        fn any_text_is_refused_or_read_as_the_billionths_that_spell_it(
            text in r"[+-]{0,2}[0-9.]{0,60}([eE][+-]?[0-9]{0,11}|[KMGTPEnumk]?i?|\PC{0,3})",
        ) {
            if let Some(amount) = Quantity::parse(&text) {
                prop_assert_eq!(Quantity::parse(&format!("{}n", amount.0)), Some(amount));
            }
        }
    }

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in
            [("0.5", "500m"), ("1.5Gi", "1536Mi"), ("1e3", "1k"), (".1", "+100m"), ("1E", "1E18"), ("0.1n", "1n")]
        {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a} and {b}");
        }
    }

    #[test]
    fn any_number_of_digits_and_any_small_exponent_is_read() {
        let third = format!("0.{}", "3".repeat(155));
        for (a, b) in [
            (third.as_str(), "333333334n"),
            (&format!("{third}Gi"), "357913941.333333334"),
            ("8888888889.888888888888888888888888888888881E5", "888888888988888.888888889"),
            ("0e31", "0"),
            ("3e-52", "1n"),
            ("1e-2147483648", "1n"),
        ] {
            assert_eq!(Quantity::parse(a).unwrap(), Quantity::parse(b).unwrap(), "{a} and {b}");
        }
    }

    #[test]
    fn a_resource_is_rounded_away_from_zero_to_thousandths() {
        for (written, stored) in [("0.33333", "334m"), ("1n", "1m"), ("-1500u", "-2m"), ("1Gi", "1Gi"), ("0", "0")] {
            assert_eq!(Quantity::parse(written).unwrap().in_whole_thousandths(), Quantity::parse(stored).unwrap());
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
        for text in ["", "Gi", "1GB", "1K", "1 Gi", "1.2.3", "--1", "1e", "1e2147483647", ".", "１"] {
            assert_eq!(Quantity::parse(text), None, "{text}");
        }
    }
}
