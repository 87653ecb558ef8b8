//! Standard output. On a terminal, the lines of what is under way stand beneath the rest, and are drawn again and again.

use console::{Term, truncate_str};

pub(super) struct Screen {
    terminal: Term,
    pub(super) is_live: bool,
    under_way: Vec<String>,
}

/// A run goes on whether or not anybody reads about it, so failures to write are passed over.
impl Screen {
    pub(super) fn new() -> Self {
        let terminal = Term::buffered_stdout();
        let is_live = terminal.is_term() && std::env::var("TERM").is_ok_and(|kind| kind != "dumb");
        Self { terminal, is_live, under_way: Vec::new() }
    }

    pub(super) fn print(&mut self, lines: &[String]) {
        self.erase();
        self.write(lines);
    }

    /// On a terminal, long lines break between words. So this is not for what may be copied.
    pub(super) fn print_prose(&mut self, lines: &[String]) {
        let Some((_, columns)) = self.terminal.size_checked().filter(|_| self.is_live) else {
            return self.print(lines);
        };
        let wrapped = lines.iter().flat_map(|line| {
            let indent = &line[..line.len() - line.trim_start_matches(' ').len()];
            let indent = format!("{indent}  ");
            let options = textwrap::Options::new(columns.into()).subsequent_indent(&indent).break_words(false);
            let pieces = textwrap::wrap(line, options.word_splitter(textwrap::WordSplitter::NoHyphenation));
            pieces.into_iter().map(String::from).collect::<Vec<_>>()
        });
        self.print(&wrapped.collect::<Vec<_>>());
    }

    /// Leaves the cursor after it.
    pub(super) fn prompt(&mut self, text: &str) {
        self.erase();
        let _ = self.terminal.write_str(text).and_then(|()| self.terminal.flush());
    }

    pub(super) fn show_under_way(&mut self, lines: &[String]) {
        // What wraps or scrolls away could not be erased.
        let (rows, columns) = self.terminal.size();
        let fitting = lines.iter().take(usize::from(rows).saturating_sub(1));
        let lines: Vec<_> = fitting
            .map(|line| truncate_str(line, usize::from(columns).saturating_sub(1).max(1), "…").into_owned())
            .collect();
        if lines != self.under_way {
            self.print(&lines);
            self.under_way = lines;
        }
    }

    fn erase(&mut self) {
        if !self.under_way.is_empty() {
            let height = std::mem::take(&mut self.under_way).len();
            let _ = self.terminal.move_cursor_up(height).and_then(|()| self.terminal.clear_to_end_of_screen());
        }
    }

    fn write(&self, lines: &[String]) {
        let _ = lines.iter().try_for_each(|line| self.terminal.write_line(line)).and_then(|()| self.terminal.flush());
    }
}
