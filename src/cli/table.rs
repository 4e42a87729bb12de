//! Lines up rows of text.

/// A heading that starts with `>` makes its column flush right.
pub fn render<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut rows = Vec::from_iter(rows);
    rows.insert(0, headings.map(|heading| heading.trim_start_matches('>').to_owned()));
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).zip(headings).map(|((text, width), heading)| {
            if heading.starts_with('>') { format!("{text:>width$}") } else { format!("{text:<width$}") }
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Like `render`. If that is wider than `width`, each row's first column gets a line of its own.
pub fn render_within<const N: usize>(
    width: usize,
    headings: [&str; N],
    mut rows: Vec<[String; N]>,
) -> String {
    let whole = render(headings, rows.clone());
    if whole.lines().all(|line| line.chars().count() <= width) {
        return whole;
    }
    let names = Vec::from_iter(rows.iter_mut().map(|row| std::mem::take(&mut row[0])));
    let rest = render(headings, rows);
    let starts = [String::new()].into_iter().chain(names.into_iter().map(|name| name + "\n"));
    Vec::from_iter(starts.zip(rest.lines()).map(|(start, line)| start + line)).join("\n")
}

pub fn size(bytes: u64) -> String {
    bytesize::ByteSize(bytes).display().si().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_that_is_too_wide_breaks_between_columns() {
        let rows = || vec![["a-long-name.whl", "7 kB"].map(str::to_owned)];
        assert_eq!(
            render_within(21, ["wheel", ">size"], rows()),
            "wheel            size\na-long-name.whl  7 kB"
        );
        assert_eq!(
            render_within(20, ["wheel", ">size"], rows()),
            "wheel  size\na-long-name.whl\n       7 kB"
        );
    }
}
