//! Tells whether stored work belongs to a job.

use std::collections::{BTreeMap, BTreeSet};
use std::{fmt, io};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// The XXH3 hash, of 128 bits, of what is written to it. It guards against accidents, and not against forgery.
#[derive(Clone, Default)]
pub struct Digest(XxHash3_128);

impl Digest {
    /// Adds `bytes` with a length prefix, so that consecutive values cannot be confused.
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.write(&(bytes.as_ref().len() as u64).to_le_bytes());
        self.0.write(bytes.as_ref());
    }

    /// The hash so far.
    pub fn finish(&self) -> u128 {
        self.0.finish_128()
    }
}

impl io::Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:032x}", self.finish())
    }
}

/// Everything that a job's samples depend on. Their number is not part of it, so a job can be continued to more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    /// What the job is of, such as `scene`.
    subject: String,
    /// Digests of the subject, made in different ways. Any one in common shows that two subjects are the same.
    fingerprints: Vec<String>,
    /// The fingerprints that the first release made of this subject, where they differ. They may overlook something
    /// that now matters, so they count only for that release's work.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    former_fingerprints: Vec<String>,
    /// The user's other choices, in words that a refusal can quote.
    settings: BTreeMap<String, String>,
    /// The values that the first release gave to settings, where they differ. They too count only for that release's
    /// work.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    former_settings: BTreeMap<String, String>,
    /// The words for a setting that is [left out](Self::with).
    #[serde(skip)]
    implied: BTreeMap<&'static str, &'static str>,
    /// The versions of the estimator that made the samples. Work of different versions still belongs together.
    #[serde(default = "first_estimator")]
    pub(crate) estimators: BTreeSet<u32>,
}

/// Files that record no version are of version 1.
fn first_estimator() -> BTreeSet<u32> {
    [1].into()
}

impl Identity {
    /// The identity of a job on a `subject`, such as `scene`. Two subjects are the same if they have any fingerprint in
    /// common.
    pub fn new(subject: &str, fingerprints: impl IntoIterator<Item = Digest>) -> Self {
        let fingerprints = fingerprints.into_iter().map(|digest| digest.to_string()).collect();
        let (former_fingerprints, settings, former_settings) = Default::default();
        Self {
            subject: subject.to_owned(),
            fingerprints,
            former_fingerprints,
            settings,
            former_settings,
            implied: BTreeMap::new(),
            estimators: first_estimator(),
        }
    }

    /// Adds the fingerprints by which the files of the first release know the subject.
    #[must_use]
    pub fn with_former_fingerprints(mut self, fingerprints: impl IntoIterator<Item = Digest>) -> Self {
        self.former_fingerprints.extend(fingerprints.into_iter().map(|digest| digest.to_string()));
        self
    }

    /// Adds the names and values of settings that the first release took from the subject.
    #[must_use]
    pub fn with_former_settings<'a>(
        mut self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Self {
        self.former_settings.extend(settings.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Sets the versions of the estimator that made the samples, or is to make them.
    #[must_use]
    pub fn by_estimators(self, versions: impl IntoIterator<Item = u32>) -> Self {
        Self { estimators: versions.into_iter().collect(), ..self }
    }

    /// The versions of the estimator that made the samples. An estimator gets a new version whenever a change alters
    /// its mean.
    pub fn estimators(&self) -> &BTreeSet<u32> {
        &self.estimators
    }

    /// Adds a setting. One that is new in a release must be left out while it has the value that older ones implied.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl fmt::Display) -> Self {
        self.settings.insert(name.to_owned(), value.to_string());
        self
    }

    pub(crate) fn has(&self, setting: &str) -> bool {
        self.settings.contains_key(setting)
    }

    /// Names the `value` that a setting has where it is left out, for the [`difference`](Self::difference) from this identity.
    #[must_use]
    pub fn implying(mut self, name: &'static str, value: &'static str) -> Self {
        self.implied.insert(name, value);
        self
    }

    /// How stored work with this identity differs from `wanted`, as a clause such as `its seed is 1, not 0`.
    pub fn difference(&self, wanted: &Self) -> Option<String> {
        if self.subject != wanted.subject {
            return Some(format!("it is of a {}, not of a {}", self.subject.escape_debug(), wanted.subject));
        }
        for name in self.settings.keys().chain(wanted.settings.keys()) {
            let implied = wanted.implied.get(name.as_str()).copied().unwrap_or("the default");
            let [own, other] =
                [self, wanted].map(|identity| identity.settings.get(name).map_or(implied, String::as_str));
            let was = |one: &Self, old: &Self, value| {
                old.is_of_first_release()
                    && one.former_settings.get(name).is_some_and(|former| former == value)
            };
            if own != other && !was(self, wanted, other) && !was(wanted, self, own) {
                let [name, own, other] = [name, own, other].map(str::escape_debug);
                return Some(format!("its {name} is {own}, not {other}"));
            }
        }
        let knows = |one: &Self, other: &Self| {
            let former = one.former_fingerprints.iter().filter(|_| other.is_of_first_release());
            one.fingerprints.iter().chain(former).any(|own| other.fingerprints.contains(own))
        };
        let is_same = knows(self, wanted) || knows(wanted, self);
        (!is_same).then(|| format!("it is of another {}", wanted.subject))
    }

    fn is_of_first_release(&self) -> bool {
        self.estimators == first_estimator()
    }
}
