//! Seeded mutations of sample input, for the tests of our parsers. `WHLFACTORY_FUZZ_CASES` makes a run longer.

use proptest::collection::vec;
use proptest::prelude::any;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Gives `check` the samples with parts cut, repeated and changed, and `words` put in. A panic is shrunk and shown.
pub fn mutate_bytes(samples: &[&[u8]], words: &[&[u8]], check: impl Fn(&[u8])) {
    let cases = std::env::var("WHLFACTORY_FUZZ_CASES").map_or(200, |text| text.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let edits = vec((0..6, any::<Index>(), any::<Index>()), 0..6);
    let outcome = TestRunner::new(config).run(&(any::<Index>(), edits), |(sample, edits)| {
        let mut bytes = sample.get(samples).to_vec();
        for (kind, place, choice) in edits {
            let start = place.index(bytes.len() + 1);
            let end = bytes.len().min(start + choice.index(24));
            let (replaced, new) = match kind {
                0 => (start..end, Vec::new()),
                1 => (start..bytes.len(), Vec::new()),
                2 => (start..end, bytes[start..end].repeat(3)),
                3 => (start..end.min(start + 1), vec![choice.index(256) as u8]),
                _ => (start..start, choice.get(words).to_vec()),
            };
            bytes.splice(replaced, new);
        }
        let held = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(&bytes)));
        proptest::prop_assert!(held.is_ok(), "on \"{}\"", bytes.escape_ascii());
        Ok(())
    });
    outcome.unwrap();
}

/// The same for a parser of text.
pub fn mutate(samples: &[&str], words: &[&str], check: impl Fn(&str)) {
    let [samples, words] =
        [samples, words].map(|texts| Vec::from_iter(texts.iter().map(|text| text.as_bytes())));
    mutate_bytes(&samples, &words, |bytes| check(&String::from_utf8_lossy(bytes)));
}
