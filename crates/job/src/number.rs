//! Numbers as C's library reads them, which is how NCCL does.

/// What `strtoll` with base 0 makes of the start of `text`: `0x10` is 16, `010` is 8, `4M` is 4
/// and `true` is 0. Also the text that it leaves. `None` on overflow.
pub fn leading_integer(text: &str) -> Option<(i64, &str)> {
    let (negative, unsigned) = sign(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => (16, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let (digits, rest) = split_digits(digits, radix);
    if digits.is_empty() {
        return Some((0, text));
    }
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Some((if negative { -magnitude } else { magnitude }.try_into().ok()?, rest))
}

/// What `atoi` makes of `text`.
pub fn leading_decimal(text: &str) -> i64 {
    let (negative, unsigned) = sign(text);
    let (digits, _) = split_digits(unsigned, 10);
    let magnitude = if digits.is_empty() { 0 } else { digits.parse().unwrap_or(i64::MAX) };
    if negative { -magnitude } else { magnitude }
}

fn sign(text: &str) -> (bool, &str) {
    let text = text.trim_ascii_start();
    (text.starts_with('-'), text.strip_prefix(['-', '+']).unwrap_or(text))
}

fn split_digits(text: &str, radix: u32) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_digit(radix)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_as_strtoll_does() {
        let cases =
            [("0x10", 16), ("010", 8), ("09", 0), ("4M", 4), ("true", 0), (" -2", -2), ("0x", 0)];
        for (text, number) in cases {
            assert_eq!(leading_integer(text).unwrap().0, number, "{text}");
        }
        assert_eq!(leading_integer("99999999999999999999"), None);
        assert_eq!(leading_decimal("010x"), 10);
    }
}
