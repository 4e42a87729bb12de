//! How a recipe's layers combine: maps merge, lists append, and `null` drops what was inherited.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer, Serialize};

/// A value that a later layer can override. By default, the later value replaces it.
pub trait Merge: Clone {
    fn merge(&mut self, over: &Self) {
        self.clone_from(over);
    }
}

impl Merge for bool {}
impl Merge for u32 {}

impl<T: Clone> Merge for Vec<T> {
    fn merge(&mut self, over: &Self) {
        self.extend_from_slice(over);
    }
}

/// A key's value. A key that is left out inherits, and one that is `null` drops what it would inherit.
#[derive(Clone, Debug, Default, Serialize)]
pub enum Key<T> {
    #[default]
    Absent,
    Null,
    Set(T),
}

impl<T> Key<T> {
    pub fn get(&self) -> Option<&T> {
        match self {
            Self::Set(value) => Some(value),
            Self::Absent | Self::Null => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn or_default(&self) -> T
    where
        T: Clone + Default,
    {
        self.get().cloned().unwrap_or_default()
    }
}

impl<T> Key<Vec<T>> {
    pub fn items(&self) -> &[T] {
        self.get().map_or(&[], Vec::as_slice)
    }
}

impl<T> Key<Map<T>> {
    /// The entries that have not been dropped.
    pub fn entries(&self) -> impl Iterator<Item = (&str, &T)> {
        self.get()
            .into_iter()
            .flat_map(|map| &map.0)
            .filter_map(|(name, value)| Some((name.as_str(), value.get()?)))
    }
}

impl<T: Merge> Merge for Key<T> {
    fn merge(&mut self, over: &Self) {
        match (&mut *self, over) {
            (_, Self::Absent) => {}
            (Self::Set(inherited), Self::Set(value)) => inherited.merge(value),
            _ => self.clone_from(over),
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Key<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(deserializer)?.map_or(Self::Null, Self::Set))
    }
}

/// A map whose keys the user chooses, in the order written.
#[derive(Clone, Debug, Serialize)]
pub struct Map<T>(pub Vec<(String, Key<T>)>);

impl<T: Merge> Merge for Map<T> {
    fn merge(&mut self, over: &Self) {
        // A define may have a type after its name.
        let untyped = |name: &str| name.split(':').next().unwrap_or(name).to_owned();
        let mut places: HashMap<String, usize> =
            self.0.iter().enumerate().rev().map(|(at, (name, _))| (untyped(name), at)).collect();
        for (name, value) in &over.0 {
            let at = *places.entry(untyped(name)).or_insert(self.0.len());
            match self.0.get_mut(at) {
                Some((known, inherited)) => {
                    known.clone_from(name);
                    inherited.merge(value);
                }
                None => self.0.push((name.clone(), value.clone())),
            }
        }
    }
}

/// Declares a table of the recipe whose keys are all optional and merge one by one.
macro_rules! section {
    ($(#[$about:meta])* $name:ident { $($(#[$key_about:meta])* $key:ident: $type:ty),* $(,)? }) => {
        $(#[$about])*
        #[derive(Clone, Debug, Default, serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a map of keys")]
        pub struct $name {
            $($(#[$key_about])* pub $key: $crate::project::recipe::merge::Key<$type>,)*
        }

        impl $crate::project::recipe::merge::Merge for $name {
            fn merge(&mut self, over: &Self) {
                $($crate::project::recipe::merge::Merge::merge(&mut self.$key, &over.$key);)*
            }
        }
    };
}
pub(super) use section;
