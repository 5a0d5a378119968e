//! What a rule makes of one mount's calls: a finding, and the advice that can work there.

use super::remedy::{How, Remedy};
use super::run;
use super::site::{Site, word};
use super::stake::{Stake, UNCACHED_SECONDS};
use crate::results::{ByteString, CallKind, Evidence, Filesystem, Finding, Severity, code_span};

/// With this many calls in flight already, boost adds little, and follows the command badly.
const AMPLE_IN_FLIGHT: f64 = 24.0;

/// What boost would have to fetch.
#[derive(Clone, Copy, PartialEq)]
pub enum Ahead {
    Attributes,
    /// The opens of directories or files too.
    Opens,
    /// Opens, and what small files hold.
    Contents,
}

pub struct Verdict {
    /// Its id and fix are filled in last.
    pub finding: Finding,
    pub stake: Stake,
    /// The kinds of call whose time it explains.
    pub explains: &'static [CallKind],
    /// What to do, in sentences.
    pub advice: Vec<String>,
    pub remedies: Vec<Remedy>,
    /// Whether the calls waited for nothing, so that no remedy for a slow mount applies.
    pub is_quick: bool,
}

impl Verdict {
    pub fn new(stake: Stake, explains: &'static [CallKind], mut summary: String) -> Self {
        if summary.starts_with("about ") {
            summary.replace_range(..1, "A");
        }
        let finding = stake.finding(summary, Vec::new());
        Self { finding, stake, explains, advice: Vec::new(), remedies: Vec::new(), is_quick: false }
    }

    pub fn at(mut self, target: Option<&ByteString>) -> Self {
        self.finding.target = target.cloned();
        self
    }

    pub fn evidence(mut self, facts: impl IntoIterator<Item = String>) -> Self {
        let evidence = |text| Evidence { text, measurement: None };
        self.finding.evidence.extend(facts.into_iter().map(evidence));
        self
    }

    pub fn advise(mut self, sentences: impl Into<String>) -> Self {
        if !self.is_quick {
            self.advice.push(sentences.into());
        }
        self
    }

    /// Makes it a note, closed to further advice, if a call took under `limit` on average.
    pub fn unless_under(mut self, limit: f64, site: &Site<'_>) -> Self {
        if self.stake.each() < limit || self.stake.is_blurred {
            self = self.advise(format!(
                "Each is quick already, so only fewer calls would help. See which files get \
                 them: {}",
                run("fswhy profile --all-paths --", site.profile)
            ));
            (self.is_quick, self.finding.severity) = (true, Severity::Note);
        }
        self
    }

    pub fn offer(&mut self, description: String, risk: Option<&str>, how: How) {
        if !self.is_quick {
            let risk = risk.map(Into::into);
            self.remedies.push(Remedy { finding: String::new(), description, risk, how });
        }
    }

    /// Advises to mount with `options`, at the price that `risk` names.
    pub fn remount(mut self, site: &Site<'_>, options: &str, risk: &str) -> Self {
        let Some(mount_point) = site.point().cloned() else { return self };
        let how = How::MountOptions { mount_point, options: options.into() };
        self.offer(format!("mount with {options}"), Some(risk), how);
        self.advise(format!("Mount with {}. {risk}", code_span(options)))
    }

    /// Advises boost of the finding's directory, or else the cache that boost would need.
    pub fn boost(mut self, site: &Site<'_>, ahead: Ahead) -> Self {
        const ACCESS_TIMES: &str = "That may change access times, which this command is not \
            known to ignore.";
        const STALE: &str = "An open may miss what another machine changed in the last second.";
        if !site.caches_attributes() {
            return self.cache_attributes(site);
        }
        if self.stake.in_flight >= AMPLE_IN_FLIGHT {
            return self;
        }
        let is_held_back = site.has_server() && site.profile.ignores_access_times != Some(true);
        let directory = self.finding.target.clone();
        let mut offered = |mode: Option<&'static str>, risk: Option<&str>| {
            let flags: Vec<_> =
                mode.into_iter().chain(is_held_back.then_some("--ignore-atime")).collect();
            let boost = [&["boost"], &flags[..]].concat().join(" ");
            let prefix = format!("fswhy {boost} {} --", word(directory.as_ref()));
            let risks: Vec<_> =
                risk.into_iter().chain(is_held_back.then_some(ACCESS_TIMES)).collect();
            if let Some(directory) = directory.clone() {
                let risk = Some(risks.join(" ")).filter(|it| !it.is_empty());
                self.offer(boost, risk.as_deref(), How::Boost { directory, flags });
            }
            run(&prefix, site.profile)
        };
        let opening = (site.has_server() && ahead != Ahead::Attributes)
            .then(|| offered(Some("--open-ahead"), Some(STALE)));
        let plain = offered((ahead == Ahead::Contents).then_some("--data"), None);
        let price = match is_held_back {
            true => " (which may change access times, so not if the command reads those)",
            false => "",
        };
        self.advise(match opening {
            Some(opening) => format!(
                "Open them ahead of the command, in parallel{price}: {opening} {STALE} This has no \
                 such risk, and gains less: {plain}"
            ),
            None => format!("Fetch them ahead of the command, in parallel{price}: {plain}"),
        })
    }

    /// Advises a record, for a command that follows no walk and does much the same each time.
    pub fn replay(self, site: &Site<'_>, lead: &str) -> Self {
        if !site.has_server()
            || !site.caches_attributes()
            || self.stake.in_flight >= AMPLE_IN_FLIGHT
        {
            return self;
        }
        let flags = "--open-ahead --record boost.rec --replay boost.rec";
        let command = run(&format!("fswhy boost {flags} {} --", word(site.point())), site.profile);
        self.advise(format!("{lead}, this fetches ahead from the second run on: {command}"))
    }

    /// Advises to trust the cache at each open. From version 4 on, an open is a request anyway.
    pub fn skip_revalidation(self, site: &Site<'_>) -> Self {
        let is_version_3 =
            site.filesystem() == Filesystem::Nfs && site.target.option_value("vers") == Some("3");
        if !is_version_3 || site.target.has_option("nocto") || !site.caches_attributes() {
            return self;
        }
        self.remount(site, "nocto", "A file that another machine changes may then be read stale.")
    }

    /// Advises to turn the attribute cache on, if it is off.
    pub fn cache_attributes(self, site: &Site<'_>) -> Self {
        const LATE: &str = "Other machines' changes then show a few seconds late.";
        if site.caches_attributes() {
            return self;
        }
        let verdict =
            self.advise("This mount caches no attributes, so even a repeated call waits.");
        match site.filesystem() {
            Filesystem::Nfs => verdict.remount(site, "ac,actimeo=3,lookupcache=all", LATE),
            Filesystem::Smb => verdict.remount(site, "actimeo=3", LATE),
            Filesystem::NineP => verdict.remount(
                site,
                "cache=loose",
                "Changes made on the server may then never show.",
            ),
            _ => verdict.advise(format!(
                "Have it cache them: on FUSE often `-o attr_timeout=3,entry_timeout=3`. {LATE}"
            )),
        }
    }
}

impl Site<'_> {
    pub fn has_server(&self) -> bool {
        self.point().is_some() && !self.filesystem().is_in_this_kernel()
    }

    /// Whether a second stat is answered without the server, as far as anything shows.
    pub fn caches_attributes(&self) -> bool {
        if self.filesystem().is_in_this_kernel() {
            return true;
        }
        // A FUSE server's options do not show, but a repeated stat that waits does.
        let again = self.stake(self.mount.place.restats);
        let usual = self.stake([self.existing(CallKind::Stat)]).each();
        let waits_again = again.each() >= (usual / 3.0).max(10.0 * UNCACHED_SECONDS);
        !self.target.has_attribute_cache_off() && (!waits_again || again.is_blurred)
    }
}
