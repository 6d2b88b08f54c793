//! Finds the examples, code spans and links in the README and in every page of `docs`.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A piece of a page.
#[derive(Clone, Default)]
pub struct Quote {
    pub page: String,
    line: usize,
    pub text: String,
}

impl std::fmt::Display for Quote {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.page, self.line)
    }
}

#[derive(Default)]
pub struct Manual {
    /// Each fenced block, with its language.
    pub blocks: Vec<(String, Quote)>,
    pub spans: Vec<Quote>,
    /// The code spans in each row of a table whose first column is `Command`: those of that column, and the rest.
    pub command_rows: Vec<[Vec<Quote>; 2]>,
    pub links: Vec<Quote>,
    pub headings: Vec<Quote>,
}

impl Manual {
    pub fn read() -> Self {
        let names = checkout().join("docs").read_dir().unwrap().map(|file| file.unwrap().file_name());
        let pages = names.map(|name| format!("docs/{}", name.display())).filter(|page| page.ends_with(".md"));
        let mut manual = Self::default();
        pages.chain(["README.md".into()]).for_each(|page| manual.add(&page));
        manual
    }

    /// The blocks in any of these languages, of which there must be some.
    pub fn examples(&self, languages: &[&str]) -> Vec<&Quote> {
        let found = self.blocks.iter().filter(|(language, _)| languages.contains(&&**language));
        let found: Vec<_> = found.map(|(_, block)| block).collect();
        assert!(!found.is_empty(), "no example is in {languages:?}");
        found
    }

    fn add(&mut self, page: &str) {
        let source = std::fs::read_to_string(checkout().join(page)).unwrap();
        let (mut in_block, mut in_heading, mut of_commands, mut cells) = (false, false, false, 0);
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            let line = source[..range.start].matches('\n').count() + 1;
            let quote = |text: &str| Quote { page: page.into(), line, text: text.into() };
            match event {
                Event::Start(Tag::CodeBlock(kind)) => {
                    let CodeBlockKind::Fenced(info) = kind else { panic!("{}: fence this block", quote("")) };
                    self.blocks.push((info.split(',').next().unwrap().into(), quote("")));
                    in_block = true;
                }
                Event::Start(Tag::Heading { .. }) => {
                    self.headings.push(quote(""));
                    in_heading = true;
                }
                Event::End(TagEnd::CodeBlock | TagEnd::Heading(_)) => (in_block, in_heading) = (false, false),
                Event::Text(text) if in_block => self.blocks.last_mut().unwrap().1.text += &text,
                Event::Text(text) | Event::Code(text) if in_heading => {
                    self.headings.last_mut().unwrap().text += &text
                }
                Event::Start(Tag::Table(_)) => of_commands = source[range].starts_with("| Command |"),
                Event::End(TagEnd::Table) => of_commands = false,
                Event::Start(Tag::TableRow) if of_commands => {
                    self.command_rows.push(Default::default());
                    cells = 0;
                }
                Event::End(TagEnd::TableCell) => cells += 1,
                Event::Code(text) => {
                    self.spans.push(quote(&text));
                    if of_commands {
                        self.command_rows.last_mut().unwrap()[cells.min(1)].push(quote(&text));
                    }
                }
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    self.links.push(quote(&dest_url))
                }
                _ => {}
            }
        }
    }
}
