//! Parts of a corpus that are worked out when they are first wanted, so that a process pays only for the workflows it uses.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{LazyLock, OnceLock};

pub type Lazy<T> = LazyLock<T, Box<dyn FnOnce() -> T + Send>>;

/// Its keys are known from the start, and are in order.
pub struct LazyMap<T> {
    cells: BTreeMap<String, OnceLock<Box<T>>>,
    make: Box<dyn Fn(&str) -> T + Send + Sync>,
}

impl<T> LazyMap<T> {
    pub(crate) fn new<'k>(
        keys: impl IntoIterator<Item = &'k str>,
        make: impl Fn(&str) -> T + Send + Sync + 'static,
    ) -> Self {
        Self { cells: keys.into_iter().map(|key| (key.to_owned(), OnceLock::new())).collect(), make: Box::new(make) }
    }

    pub fn get(&self, key: &str) -> Option<&T> {
        Some(self.cells.get(key)?.get_or_init(|| Box::new((self.make)(key))))
    }

    pub fn contains_key(&self, key: &str) -> bool {
        self.cells.contains_key(key)
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &String> + Clone {
        self.cells.keys()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &T)> + Clone {
        self.keys().filter_map(|key| Some((key, self.get(key)?)))
    }

    pub fn values(&self) -> impl Iterator<Item = &T> + Clone {
        self.iter().map(|(_, value)| value)
    }
}

impl<T> fmt::Debug for LazyMap<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.keys()).finish()
    }
}
