//! `~/.pgpass`: a line `host:port:database:user:password` for each login.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// From the first line whose four fields each match, or are `*`.
pub(super) fn password(file: &Path, login: [&str; 4]) -> Option<String> {
    if fs::metadata(file).ok().filter(fs::Metadata::is_file)?.mode() & 0o077 != 0 {
        tracing::warn!(file = %file.display(), "the password file is ignored, since others can use it. Run chmod 600");
        return None;
    }
    let text = String::from_utf8_lossy(&fs::read(file).ok()?).into_owned();
    let is_match = |fields: &Vec<String>| {
        fields.len() > login.len() && fields.iter().zip(login).all(|(field, wanted)| field == "*" || field == wanted)
    };
    let mut lines = text.lines().filter(|line| !line.starts_with('#')).map(fields);
    Some(lines.find(is_match)?.swap_remove(login.len()))
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field, mut characters) = (Vec::new(), String::new(), line.chars());
    while let Some(character) = characters.next() {
        match character {
            ':' => fields.push(std::mem::take(&mut field)),
            '\\' => field.push(characters.next().unwrap_or('\\')),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}
