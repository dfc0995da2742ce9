//! The codes of an authenticator app, and recovery codes. Nothing here does I/O.

use crier_domain::Time;
use data_encoding::BASE32_NOPAD;
use serde::{Deserialize, Serialize};
use totp_rs::Builder;

use crate::Token;

pub const RECOVERY_CODES: usize = 10;

/// People type codes as they are shown, in groups, and paste what surrounds them.
fn compact(typed: &str) -> String {
    typed.chars().filter(char::is_ascii_alphanumeric).take(64).map(|c| c.to_ascii_uppercase()).collect()
}

fn in_groups(bytes: &[u8], separator: &str) -> String {
    let letters: Vec<char> = BASE32_NOPAD.encode(bytes).chars().collect();
    letters.chunks(4).map(String::from_iter).collect::<Vec<_>>().join(separator)
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Authenticator {
    seed: [u8; 20],
    /// No code of this step or an earlier one is accepted again.
    used_step: u64,
}

impl Authenticator {
    pub fn new(seed: [u8; 20]) -> Self {
        Self { seed, used_step: 0 }
    }

    fn builder(&self) -> Builder {
        Builder::new().with_secret(self.seed).with_digits(6).with_step_duration(30).with_skew(1)
    }

    /// Uses up the code, if it is right.
    pub fn accept(&mut self, typed: &str, now: Time) -> bool {
        let step = self.builder().build_noncompliant().check(&compact(typed), now.seconds().unsigned_abs());
        step.filter(|step| *step > self.used_step).inspect(|step| self.used_step = *step).is_some()
    }

    /// The seed, for typing into an app.
    pub fn key(&self) -> String {
        in_groups(&self.seed, " ")
    }

    /// What its QR code says.
    pub fn url(&self, account: &str) -> Result<String, totp_rs::TotpError> {
        self.builder().with_issuer(Some("Crier")).with_account_name(account).build()?.to_url()
    }
}

/// The digests of those not yet used.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecoveryCodes(Vec<String>);

impl RecoveryCodes {
    /// Replaces them all, and returns the new ones as people see them.
    pub fn renew(&mut self, random: [[u8; 10]; RECOVERY_CODES]) -> Vec<String> {
        let codes: Vec<_> = random.iter().map(|bytes| in_groups(bytes, "-").to_ascii_lowercase()).collect();
        self.0 = codes.iter().map(|code| Self::digest(code)).collect();
        codes
    }

    /// Base32 has no 0, 1 or 8, so whoever types one has misread a letter.
    fn digest(typed: &str) -> String {
        Token::from(compact(typed).replace('0', "O").replace('1', "L").replace('8', "B")).digest("recovery")
    }

    /// Uses up the code, if it is right.
    pub fn accept(&mut self, typed: &str) -> bool {
        let digest = Self::digest(typed);
        self.0.iter().position(|known| *known == digest).map(|place| self.0.remove(place)).is_some()
    }

    pub fn left(&self) -> usize {
        self.0.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_codes_are_those_of_rfc_6238_however_they_are_typed() {
        let mut app = Authenticator::new(*b"12345678901234567890");

        assert!(app.accept("287 082", Time::from_millis(59_000)));
        assert!(app.accept(" 081804\r\n", Time::from_millis(1_111_111_109_000)));
        assert!(!app.accept("5924", Time::from_millis(1_234_567_890_000)));
        assert!(app.accept("005924", Time::from_millis(1_234_567_890_000)));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_code_counts_within_one_step_and_never_after_a_later_one(
            seed: [u8; 20],
            offsets in prop::collection::vec(-3..=3i64, 1..8),
        ) {
            let (mut app, now, mut latest) = (Authenticator::new(seed), 1_800_000_015, i64::MIN);
            for offset in offsets {
                let code = app.builder().build_noncompliant().generate((now + 30 * offset) as u64).to_string();
                let accepted = app.accept(&code, Time::from_millis(now * 1000));
                prop_assert_eq!(accepted, offset.abs() <= 1 && offset > latest);
                latest = if accepted { offset } else { latest };
            }
        }

        #[test]
        fn each_recovery_code_works_once_in_any_spelling(random: [[u8; 10]; RECOVERY_CODES]) {
            let mut kept = RecoveryCodes::default();
            for code in kept.renew(random) {
                prop_assert!(kept.accept(&code.replace('-', " ").replace('o', "0").to_uppercase()));
                prop_assert!(!kept.accept(&code) && !kept.accept(""));
            }
            prop_assert_eq!(kept.left(), 0);
        }
    }
}
