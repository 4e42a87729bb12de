//! Measures a YAML text as its aliases expand it, and keeps none of it.

use std::fmt;

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use crate::error::Error;
use crate::system::limits::{NESTING, RECIPE_TEXT, RECIPE_VALUES};
use crate::system::process::check_interrupt;

/// The size of the YAML that has been read so far. Reading fails at the first limit that is passed.
#[derive(Default)]
pub struct Expansion {
    values: usize,
    bytes: usize,
    depth: usize,
    /// A number arrives without its digits, so it counts as this long.
    longest_word: usize,
    pub refusal: Option<Error>,
}

impl Expansion {
    /// The error is a limit's refusal if `refusal` is set, and otherwise a fault of syntax.
    pub fn measure(&mut self, text: &str) -> serde_yaml::Result<()> {
        // serde_yaml scans all of a text first, in time that grows with the square of its brackets' depth.
        // Reading longer and longer starts of it finds deep nesting early.
        const BRACKETS_PER_STEP: usize = 2000;
        let ends = text.match_indices(['[', '{']).skip(BRACKETS_PER_STEP).step_by(BRACKETS_PER_STEP);
        for (end, _) in ends {
            let outcome = self.read(&text[..end]);
            if self.refusal.is_some() || check_interrupt().is_err() {
                return outcome;
            }
        }
        self.read(text)
    }

    /// About the memory that one copy of the recipe takes.
    pub fn size(&self) -> usize {
        self.bytes + self.values * size_of::<String>()
    }

    fn read(&mut self, text: &str) -> serde_yaml::Result<()> {
        let words = text.split(|c: char| c.is_whitespace() || ",[]{}".contains(c));
        let numbers = words.filter(|word| !word.starts_with(char::is_alphabetic));
        *self = Self { longest_word: numbers.map(str::len).max().unwrap_or(0), ..Self::default() };
        self.deserialize(serde_yaml::Deserializer::from_str(text))
    }

    fn add<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        const WHAT: &str = "the recipe, with its aliases expanded,";
        self.values += 1;
        self.bytes += bytes;
        self.refusal = RECIPE_VALUES
            .check(WHAT, self.values)
            .and_then(|()| RECIPE_TEXT.check(WHAT, self.bytes))
            .and_then(|()| NESTING.check(WHAT, self.depth))
            .err();
        if self.refusal.is_some() { Err(E::custom("over a limit")) } else { Ok(()) }
    }

    /// `next` reads one entry of a list or a map, and says whether there was one.
    fn add_all<E: de::Error>(&mut self, mut next: impl FnMut(&mut Self) -> Result<bool, E>) -> Result<(), E> {
        self.depth += 1;
        self.add(0)?;
        while next(self)? {}
        self.depth -= 1;
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Expansion {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_words {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E: de::Error>(self, $(_: $type)?) -> Result<(), E> {
            self.add(self.longest_word)
        })*
    };
}

impl<'de> Visitor<'de> for &mut Expansion {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    visit_words!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128), visit_f64(f64));
    visit_words!(visit_bool(bool), visit_unit(), visit_none());

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        self.add_all(|this| Ok(list.next_element_seed(this)?.is_some()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.add_all(|this| match map.next_key_seed(&mut *this)? {
            Some(()) => map.next_value_seed(this).map(|()| true),
            None => Ok(false),
        })
    }

    /// A value with a `!tag`.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(&mut *self)?.1.newtype_variant_seed(self)
    }
}
