//! The options by which one command starts several workers. Their number does not change its output.

/// How many workers a command would start, if it may start more than one.
pub fn wanted(words: &[String], is_nvcc: bool, links: bool) -> Option<usize> {
    if let Some(last) = (0..words.len()).rev().find_map(|at| value(words, at, is_nvcc, links)) {
        // `auto`, `jobserver` and 0 ask for as many as there are.
        return Some(last.parse().ok().filter(|count| *count > 0).unwrap_or(usize::MAX));
    }
    let is_thin = links && words.iter().any(|word| word == "-flto=thin");
    is_thin.then_some(usize::MAX)
}

/// The same command with `count` workers.
pub fn limited(words: &[String], is_nvcc: bool, links: bool, count: usize) -> Vec<String> {
    let limit = |(at, word): (usize, &String)| match value(words, at, is_nvcc, links) {
        Some(old) => vec![format!("{}{count}", &word[..word.len() - old.len()])],
        None if links && word == "-flto=thin" => vec![word.clone(), format!("-flto-jobs={count}")],
        None => vec![word.clone()],
    };
    words.iter().enumerate().flat_map(limit).collect()
}

/// The end of a word, if that is a number of workers.
fn value(words: &[String], at: usize, is_nvcc: bool, links: bool) -> Option<&str> {
    let word = &words[at];
    let starts: &[&str] = if is_nvcc {
        let follows_option = at > 0 && ["-t", "--threads"].contains(&&*words[at - 1]);
        if follows_option { &[""] } else { &["-t", "-t=", "--threads="] }
    } else if links {
        &["-flto=", "-flto-jobs="]
    } else {
        &[]
    };
    let mut values = starts.iter().filter_map(|start| word.strip_prefix(start));
    values.find(|value| ["auto", "jobserver"].contains(value) || value.parse::<usize>().is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lto_and_nvcc_get_the_workers_that_are_free() {
        for (line, most, with_two) in [
            ("cc -flto=auto a.o", Some(usize::MAX), "cc -flto=2 a.o"),
            ("cc -flto=8 a.o", Some(8), "cc -flto=2 a.o"),
            ("cc -flto=thin a.o", Some(usize::MAX), "cc -flto=thin -flto-jobs=2 a.o"),
            ("cc -flto a.o", None, "cc -flto a.o"),
            ("cc -flto=auto -c a.c", None, "cc -flto=auto -c a.c"),
            ("nvcc --threads 4 -c a.cu", Some(4), "nvcc --threads 2 -c a.cu"),
            ("nvcc -t0 -c a.cu", Some(usize::MAX), "nvcc -t2 -c a.cu"),
        ] {
            let words = shlex::split(line).unwrap();
            let is_nvcc = line.starts_with("nvcc");
            let links = !line.contains("-c");
            assert_eq!(wanted(&words, is_nvcc, links), most);
            assert_eq!(limited(&words, is_nvcc, links, 2).join(" "), with_two);
        }
    }
}
