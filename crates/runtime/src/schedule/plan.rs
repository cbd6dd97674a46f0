//! A *plan* is a schedule with the thresholds of its votes.

use raywarp_compiler::passes::{Thresholds, Votes};

use super::Schedule;

/// A schedule and its thresholds. Those are uniforms, so plans with the same [votes](Self::votes) share their code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    pub schedule: Schedule,
    pub thresholds: Thresholds,
}

impl Plan {
    pub fn usual(schedule: Schedule) -> Self {
        Self { schedule, thresholds: Thresholds::USUAL }
    }

    /// The votes that it takes, in a kernel and on a device that can have any.
    pub fn votes(self) -> Votes {
        match self.schedule {
            Schedule::Auto | Schedule::Single => Votes::None,
            // In the path tracer, postponing costs this schedule more than it saves.
            Schedule::Sorted => Votes::Refill,
            Schedule::Wavefront | Schedule::Voted if self.thresholds.postpone == 0 => Votes::Refill,
            Schedule::Wavefront | Schedule::Voted => Votes::All,
        }
    }

    /// The same plan, with the usual value for each threshold that it does not use. Unless it `can_vote`, that is both.
    pub fn normalised(self, can_vote: bool) -> Self {
        match self.schedule {
            Schedule::Voted if !can_vote => Self::usual(Schedule::Single),
            schedule if !can_vote || self.votes() == Votes::None => Self::usual(schedule),
            Schedule::Sorted => Self {
                thresholds: Thresholds { refill: self.thresholds.refill, ..Thresholds::USUAL },
                ..self
            },
            _ => self,
        }
    }

    /// Every schedule, with the usual refills and with rarer ones, and with and without postponing.
    pub fn all() -> impl Iterator<Item = Self> {
        let Thresholds { refill, postpone } = Thresholds::USUAL;
        let all = [(refill, postpone), (4 * refill, postpone), (refill, 0), (4 * refill, 0)];
        Schedule::CHOICES.into_iter().flat_map(move |schedule| {
            all.map(|(refill, postpone)| Self { schedule, thresholds: Thresholds { refill, postpone } })
        })
    }
}
