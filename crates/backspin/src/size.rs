//! A number of bytes, as people write it.

use std::str::FromStr;

/// Every unit is a power of 1024, as it is for `ulimit`, Docker and systemd.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = parse_size::Config::new().with_binary().parse_size(text.trim());
        parsed.map(Self).map_err(|_| "a size looks like 512M, 512MiB or 1.5g")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_are_understood() {
        for (text, bytes) in
            [("512M", 512 << 20), ("512MiB", 512 << 20), ("1.5g", 3 << 29), ("7", 7)]
        {
            assert_eq!(text.parse(), Ok(Size(bytes)), "{text}");
        }
        assert!(["", "M", "-1G", "1X", "99999999T"].iter().all(|it| it.parse::<Size>().is_err()));
    }
}
