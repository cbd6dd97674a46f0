//! Keeps what was costly to make.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use crate::{Error, lock};

/// A map that threads share. No lock is held while a value is made, so one compile does not stall other launches.
#[derive(Debug)]
pub(crate) struct Cache<K, V>(Mutex<HashMap<K, Arc<V>>>);

impl<K, V> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V> Cache<K, V> {
    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        lock(&self.0).get(key).cloned()
    }

    pub fn get_or_make(&self, key: &K, make: impl FnOnce() -> Result<V, Error>) -> Result<Arc<V>, Error> {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let value = Arc::new(make()?);
        Ok(lock(&self.0).entry(key.clone()).or_insert(value).clone())
    }
}
