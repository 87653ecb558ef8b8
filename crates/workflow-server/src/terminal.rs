//! Text for a terminal, which would obey any control sequence that an agent or a user put in it.

use unicode_width::UnicodeWidthStr;

/// Controls, and the marks that reorder a line.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(crate) fn one_line(text: &str) -> String {
    text.replace(is_unprintable, " ")
}

/// The same, line by line.
pub(crate) fn printable(text: &str) -> String {
    text.lines().map(one_line).collect::<Vec<_>>().join("\n")
}

/// JSON leaves some controls as they are, and they can only be inside a string.
pub(crate) fn printable_json(json: &str) -> String {
    let escape = |c| if c != '\n' && is_unprintable(c) { format!("\\u{:04x}", c as u32) } else { c.to_string() };
    json.chars().map(escape).collect()
}

/// Rows in aligned columns. Those from `first_number` on are set flush right.
pub(crate) fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>, first_number: usize) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|cell| one_line(&cell))).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or_default());
    let pad = |(column, cell): (usize, &String)| {
        let padding = " ".repeat(widths[column] - cell.width());
        if column < first_number { format!("{cell}{padding}") } else { format!("{padding}{cell}") }
    };
    let line = |row: &[String; N]| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}
