//! A source's distinct keys in order, each with the lines of its attachment.

use std::collections::BTreeMap;

use psi_core::key::Item;
use psi_core::{Result, ensure};

use super::attachment::{Attachment, group_name};
use crate::context::Context;
use crate::rows::key_texts::{KeyTexts, blame};
use crate::rows::keys::KeyReader;
use crate::rows::spill::{Cursor, Sorted, Sorter, packed};
use crate::state::progress::Progress;

/// The limit on groups before the small ones are merged. All their names are held in memory.
const MAX_GROUPS: usize = 1 << 18;

pub struct Members<'a> {
    pub count: u64,
    /// How many keys each group has, if the attachment is a group.
    pub group_sizes: BTreeMap<Option<String>, u64>,
    attachment: Attachment<'a>,
    rows: Sorted<KeyedLine<'static>>,
    /// Empty unless keys have an attachment, which their rows may disagree on.
    texts: KeyTexts,
}

pub struct Member {
    pub item: Item,
    /// The lines of its [`Attachment`].
    pub record: Vec<u8>,
}

packed! {
    /// One key of one row.
    struct KeyedLine<'a> {
        item: Item,
        line: &'a [u8],
    }
}

impl<'a> Members<'a> {
    pub fn read(
        context: &Context,
        attachment: Attachment<'a>,
        reader: &mut KeyReader,
        progress: &mut Progress,
    ) -> Result<Self> {
        progress.stage("reading", None);
        let mut rows = Sorter::<KeyedLine>::new(&context.spill());
        let mut texts = KeyTexts::new(&context.spill());
        let mut line = Vec::new();
        let width = reader.width();
        while let Some(batch) = context.read()? {
            for found in reader.read(&batch)? {
                if batch.columns.len() > width {
                    if let Err(error) = attachment.write_line(&batch, found.row, width, &mut line) {
                        return Err(blame(
                            error,
                            reader.values_of(&batch, &found),
                            &attachment.describe(&line),
                        ));
                    }
                    texts.push(reader, &batch, &found)?;
                }
                rows.push(KeyedLine { item: found.item, line: &line })?;
            }
            progress.advance(batch.rows())?;
        }
        reader.check()?;
        let rows = rows.finish()?;
        Self { count: 0, group_sizes: BTreeMap::new(), attachment, rows, texts }.measured()
    }

    pub fn walk(&self) -> Walk<'_> {
        Walk { rows: self.rows.cursor(), texts: &self.texts, attachment: self.attachment }
    }

    fn measured(self) -> Result<Self> {
        let mut count = 0;
        let mut group_sizes = BTreeMap::new();
        let mut members = self.walk();
        while let Some(member) = members.next()? {
            count += 1;
            if let Attachment::Group = self.attachment {
                *group_sizes.entry(group_name(&member.record)).or_default() += 1;
                let are_few = group_sizes.len() <= MAX_GROUPS;
                ensure!(are_few, BadData, "group_by has over {MAX_GROUPS} values; group more coarsely");
            }
        }
        drop(members);
        Ok(Self { count, group_sizes, ..self })
    }
}

pub struct Walk<'a> {
    rows: Cursor<'a, KeyedLine<'static>>,
    texts: &'a KeyTexts,
    attachment: Attachment<'a>,
}

impl Walk<'_> {
    pub fn next(&mut self) -> Result<Option<Member>> {
        let Some(KeyedLine { item, line }) = self.rows.next()? else { return Ok(None) };
        let mut record = line.to_vec();
        let mut last_line_start = 0;
        while let Some(KeyedLine { line, .. }) = self.rows.next_if(|row| row.item == item)? {
            if *line == record[last_line_start..] {
                continue;
            }
            record.push(b'\n');
            last_line_start = record.len();
            record.extend_from_slice(line);
            if let Err(error) = self.attachment.check_several(&record) {
                return Err(self.texts.blame(error, &item, &self.attachment.describe(&record)));
            }
        }
        Ok(Some(Member { item, record }))
    }
}
