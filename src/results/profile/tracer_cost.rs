//! What the tracer added to a profile's times.

use super::{CallClass, Profile, Tally};

/// What a stop costs strace, whose logs do not say.
const STRACE_NS: u64 = 20_000;
/// Time between calls has other causes too, so a stop counts as at most this many typical ones.
const SLOWEST_STOP: f64 = 10.0;

impl Profile {
    /// Whether the tracer stopped the command at each call, which costs more than a cached call.
    pub(crate) fn stops_at_calls(&self) -> bool {
        matches!(&*self.backend, "ptrace" | "strace")
    }

    /// The seconds that the tracer adds to a call's measured time when nothing else is in the way.
    pub(crate) fn typical_inflation(&self) -> f64 {
        self.call_inflation_ns.unwrap_or(STRACE_NS) as f64 / 1e9
    }

    /// The most that it can have added on average. On a busy machine a stop also waits for a
    /// processor, between calls as much as in them.
    pub(crate) fn highest_inflation(&self) -> f64 {
        let (typical, calls) = (self.typical_inflation(), self.all_calls());
        let between = self.time.filter(|_| self.backend == "ptrace" && calls > 0.0);
        between.map_or(typical, |time| typical.max(time.unattributed_seconds / calls))
    }

    /// What it likely added on average.
    pub(crate) fn inflation(&self) -> f64 {
        self.highest_inflation().min(self.typical_inflation() * SLOWEST_STOP)
    }

    /// The time of some calls, less what the tracer added to it. What strace adds is only a
    /// guess, so a log's times stand.
    pub(crate) fn net_seconds(&self, calls: Tally) -> f64 {
        let added = if self.backend == "strace" { 0.0 } else { self.inflation() };
        (calls.seconds - calls.calls as f64 * added).max(0.0)
    }

    /// `seconds` as a share of the time that the command would have taken without ptrace.
    pub(crate) fn net_share(&self, seconds: f64) -> f64 {
        let Some(time) = self.time.filter(|_| self.backend == "ptrace") else {
            return self.share(seconds);
        };
        let net = |class| self.net_seconds(self.total(class));
        let work = time.user_seconds + net(CallClass::Filesystem) + net(CallClass::Other);
        // One stop lies inside each call's time, and one outside.
        let stops = 2.0 * self.all_calls() * self.inflation();
        let base = self.base_seconds();
        let base = (base - stops).max(work).min(base);
        if base > 0.0 { (seconds / base).clamp(0.0, 1.0) } else { 0.0 }
    }

    fn all_calls(&self) -> f64 {
        self.syscalls.iter().map(|syscall| syscall.calls as f64).sum()
    }
}
