//! The lead is earned: what may be fetched on a guess, counted in requests.
//!
//! Each request is paid for when it is made. One that the command turns out to use is paid back,
//! with a margin, and each that the command makes itself earns the margin too. So whatever the
//! command does, we add no more than the first credit and the margin to its requests.

use super::calls::Family;

const MARGIN: f64 = 0.24;
/// The part of the margin that may go to make up for listings that the command had to repeat.
const FOR_REPEATED_LISTINGS: f64 = 0.75;
/// A repeat is timed this often, and the best taken, unless one costs nothing.
const REPEATS_TIMED: u32 = 3;
/// A repeat that takes less than this share of the first time was served by some cache.
const SHARE_OF_A_HIT: f64 = 0.15;
/// A path of no more steps is too short for them to matter.
const USUAL_DEPTH: usize = 3;

/// Each has credit of its own, so that a command that needs no attributes still gets listings.
#[derive(Clone, Copy, PartialEq)]
pub enum Account {
    Listings,
    Attributes,
    Files,
    /// Whatever a feed asks for.
    Feeds,
}

pub struct Credit {
    balances: [f64; 4],
    repeated_listings: f64,
    is_smb: bool,
}

impl Credit {
    /// Each choice stays under 200 requests, with the closes that we do not wait for, and with what
    /// samples of the command's waits overstate.
    pub fn new(follows_walk: bool, reads_files: bool, family: Family, is_smb: bool) -> Self {
        let mut balances = match (follows_walk, reads_files) {
            (false, _) => [0.0, 0.0, 0.0, 150.0],
            (true, true) => [64.0, 44.0, 72.0, 0.0],
            (true, false) if family == Family::Nfs => [128.0, 52.0, 0.0, 0.0],
            (true, false) => [72.0, 76.0, 0.0, 0.0],
        };
        // SMB wraps each question in an open and a close, which makes it three.
        for account in [Account::Listings, Account::Attributes].into_iter().filter(|_| is_smb) {
            balances[account as usize] /= 3.0;
        }
        Self { balances, repeated_listings: 0.0, is_smb }
    }

    /// What the way to a path of this depth may cost. SMB forgets a name within a second, and then
    /// each thread asks about every step itself.
    pub fn deposit(&self, depth: usize) -> f64 {
        if self.is_smb { depth.saturating_sub(USUAL_DEPTH) as f64 } else { 0.0 }
    }

    pub fn left(&self, account: Account) -> f64 {
        self.balances[account as usize]
    }

    pub fn spend(&mut self, account: Account, requests: f64) {
        self.balances[account as usize] -= requests;
    }

    /// The command used what took us `requests`, but had to make the share `repeated` again.
    pub fn used(&mut self, account: Account, requests: f64, repeated: f64) {
        self.balances[account as usize] += requests * (1.0 - repeated);
        if account == Account::Listings {
            self.repeated_listings += requests * repeated;
        }
        self.earn(account, requests);
    }

    /// The command needed this many `requests`, whoever made them.
    pub fn earn(&mut self, account: Account, requests: f64) {
        let mut margin = MARGIN * requests;
        if account != Account::Listings && margin > 0.0 {
            let share = (margin * FOR_REPEATED_LISTINGS).min(self.repeated_listings).max(0.0);
            self.repeated_listings -= share;
            self.balances[Account::Listings as usize] += share;
            margin -= share;
        }
        self.balances[account as usize] += margin;
    }
}

/// What one listing, or one file, costs.
pub struct Price {
    /// The recent mean.
    pub requests: f64,
    /// The share of that which the command pays again after us, once it has been timed.
    repeated: Option<f64>,
    repeats_left: u32,
    is_repeating: bool,
}

impl Price {
    pub fn guessed(requests: f64) -> Self {
        Self { requests, repeated: None, repeats_left: REPEATS_TIMED, is_repeating: false }
    }

    pub fn paid(&mut self, requests: f64) {
        self.requests += (requests - self.requests) / 8.0;
    }

    pub fn repeated(&self) -> f64 {
        self.repeated.unwrap_or(0.0)
    }

    /// Returns whether to time a repeat now.
    pub fn begin_repeat(&mut self) -> bool {
        self.repeats_left > 0 && !std::mem::replace(&mut self.is_repeating, true)
    }

    pub fn end_repeat(&mut self, share: f64) {
        (self.is_repeating, self.repeats_left) = (false, self.repeats_left.saturating_sub(1));
        self.repeated = Some(share.min(self.repeated.unwrap_or(share)));
        if share < SHARE_OF_A_HIT {
            (self.repeated, self.repeats_left) = (Some(0.0), 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Our requests and the command's, when it needs 10,000 things and we guess `right` of them.
    fn requests(right: f64, repeated: f64) -> f64 {
        let (mut credit, mut random) =
            (Credit::new(true, false, Family::Other, false), fastrand::Rng::with_seed(1));
        let (mut made, mut ready) = (0.0, 0);
        for _ in 0..10_000 {
            while ready < 100 && credit.left(Account::Attributes) >= 1.0 {
                credit.spend(Account::Attributes, 1.0);
                (made, ready) = (made + 1.0, ready + u32::from(random.f64() < right));
            }
            if ready > 0 {
                credit.used(Account::Attributes, 1.0, repeated);
                (made, ready) = (made + repeated, ready - 1);
            } else {
                credit.earn(Account::Attributes, 1.0);
                made += 1.0;
            }
        }
        made
    }

    #[test]
    fn however_bad_the_guesses_a_quarter_is_added_at_most() {
        for right in [0.0, 0.1, 0.5, 0.8, 1.0] {
            for repeated in [0.0, 0.3, 1.0] {
                assert!(requests(right, repeated) <= 12_700.0, "{right} {repeated}");
            }
        }
        assert!(requests(1.0, 0.0) <= 10_100.0);
    }
}
