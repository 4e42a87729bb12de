//! Strips a linked ELF file of any processor. It moves nothing in memory, so it is safe after patchelf too.

use std::ops::Range;

use object::{File, Object, ObjectKind, ObjectSection, ObjectSegment};

/// The places of fields, which depend on the file's width.
struct Fields {
    word: usize,
    /// In the file's header: the offset of each table, and then the size and the number of its entries.
    segment_table: (usize, usize),
    section_table: (usize, usize),
    /// In an entry: the offset of what it describes.
    segment_offset: usize,
    section_offset: usize,
}

const NARROW: Fields = Fields {
    word: 4,
    segment_table: (28, 42),
    section_table: (32, 46),
    segment_offset: 4,
    section_offset: 16,
};
const WIDE: Fields = Fields {
    word: 8,
    segment_table: (32, 54),
    section_table: (40, 58),
    segment_offset: 8,
    section_offset: 24,
};

/// No section that is not loaded needs more.
const LEAST_ALIGNMENT: usize = 16;

/// A file's bytes, with its way of writing numbers.
struct Image {
    bytes: Vec<u8>,
    fields: &'static Fields,
    is_little_endian: bool,
}

/// The file without its symbol table and debug information. `None` if it has neither, or is no linked ELF file.
pub fn stripped(bytes: &[u8]) -> Option<Vec<u8>> {
    let file = File::parse(bytes).ok()?;
    if !bytes.starts_with(b"\x7fELF") || file.kind() == ObjectKind::Relocatable {
        return None;
    }
    let fields = if file.is_64() { &WIDE } else { &NARROW };
    let mut image = Image { bytes: bytes.to_vec(), fields, is_little_endian: file.is_little_endian() };
    let segments = image.entries(fields.segment_table);
    let sections = image.entries(fields.section_table);

    let mut kept = Vec::from_iter(file.segments().map(|segment| range(segment.file_range())));
    kept.extend(segments.iter().chain(&sections).cloned());
    let mut dropped = Vec::new();
    for section in file.sections() {
        let name = section.name().ok()?;
        let place = range(section.file_range().unwrap_or_default());
        let is_symbols =
            [".debug", ".zdebug", ".symtab", ".strtab"].iter().any(|start| name.starts_with(start));
        if is_symbols && section.address() == 0 {
            // An empty header keeps the numbers of the other sections.
            image.bytes.get_mut(sections.get(section.index().0)?.clone())?.fill(0);
            dropped.push(place);
        } else {
            kept.push(place);
        }
    }
    if dropped.is_empty() {
        return None;
    }

    let mut offsets = vec![fields.segment_table.0, fields.section_table.0];
    offsets.extend(segments.iter().map(|entry| entry.start + fields.segment_offset));
    offsets.extend(sections.iter().map(|entry| entry.start + fields.section_offset));
    let mut cuts = Vec::new();
    for gap in gaps(dropped, &kept) {
        image.bytes.get_mut(gap.clone())?.fill(0);
        // A segment's place in the file must stay the same within a page.
        let later = file.segments().filter(|segment| range(segment.file_range()).start >= gap.end);
        let alignment = later.map(|segment| segment.align() as usize).fold(LEAST_ALIGNMENT, usize::max);
        cuts.push(gap.start..gap.start + gap.len() / alignment * alignment);
    }
    for place in offsets {
        let offset = image.number(place, fields.word);
        let removed: usize = cuts.iter().filter(|cut| cut.end <= offset).map(Range::len).sum();
        image.set_word(place, offset - removed);
    }
    for cut in cuts.into_iter().rev() {
        image.bytes.drain(cut);
    }
    Some(image.bytes)
}

fn range((start, size): (u64, u64)) -> Range<usize> {
    start as usize..(start + size) as usize
}

/// The stretches that `dropped` frees, in order. Neighbours join if nothing that is `kept` lies between them.
fn gaps(mut dropped: Vec<Range<usize>>, kept: &[Range<usize>]) -> Vec<Range<usize>> {
    let is_free =
        |gap: &Range<usize>| kept.iter().all(|other| other.end <= gap.start || gap.end <= other.start);
    dropped.retain(|place| !place.is_empty() && is_free(place));
    dropped.sort_by_key(|place| place.start);
    let mut gaps: Vec<Range<usize>> = Vec::new();
    for place in dropped {
        match gaps.last_mut() {
            Some(last) if is_free(&(last.start..place.end)) => last.end = place.end,
            _ => gaps.push(place),
        }
    }
    gaps
}

impl Image {
    fn number(&self, place: usize, size: usize) -> usize {
        let mut digits = self.bytes[place..place + size].to_vec();
        if self.is_little_endian {
            digits.reverse();
        }
        digits.iter().fold(0, |number, digit| number << 8 | usize::from(*digit))
    }

    fn set_word(&mut self, place: usize, value: usize) {
        let word = &mut self.bytes[place..place + self.fields.word];
        word.copy_from_slice(&(value as u64).to_le_bytes()[..self.fields.word]);
        if !self.is_little_endian {
            word.reverse();
        }
    }

    /// Where each entry of a table lies.
    fn entries(&self, (offset_at, size_at): (usize, usize)) -> Vec<Range<usize>> {
        let start = self.number(offset_at, self.fields.word);
        let size = self.number(size_at, 2);
        let count = self.number(size_at + 2, 2);
        (0..count).map(|index| start + index * size..start + (index + 1) * size).collect()
    }
}
