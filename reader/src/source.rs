//! One or more files as one table.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use psi_core::error::printable;
use psi_core::{Error, Result, ensure, error};

use crate::{Cell, File, MAX_COLUMNS, Options, Rows, Type, content, names};

/// Files whose columns are matched by name. A column that a file lacks is NULL in its rows.
pub struct Source {
    pub files: Vec<File>,
    pub options: Options,
}

#[derive(Clone)]
pub struct Column {
    /// Different from that of every other column, in any case.
    pub name: String,
    /// As the file has it.
    pub written: String,
    pub ty: Type,
    place: Place,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Place {
    /// The index in [`Options::wanted`].
    Wanted(usize),
    /// A name in its barest spelling, and how many columns before it in a file have that name too.
    Named(String, usize),
}

/// What a pass over all rows shows.
pub struct Survey {
    pub columns: Vec<Column>,
    /// A column for each of [`Options::wanted`], under that name.
    pub wanted: Vec<Column>,
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

impl File {
    /// The names of a workbook's visible sheets. Another file has none.
    pub fn sheet_names(&self) -> Result<Vec<String>> {
        content::sheet_names(self).map_err(about(self))
    }
}

impl Source {
    /// Reads every row, since a column is a number only if it is one in all of them.
    ///
    /// With `all_text`, only the formats that have types give numbers. Elsewhere the wanted columns are always text.
    pub fn survey(&self, all_text: bool) -> Result<Survey> {
        let mut found = Found::default();
        let mut wanted_types = vec![None; self.options.wanted.len()];
        let mut notes = Vec::new();
        for file in &self.files {
            let mut rows = self.open(file)?;
            let mut types = Vec::new();
            while rows.advance().map_err(about(file))? {
                types.resize(rows.header().len(), None);
                for (column, ty) in types.iter_mut().enumerate() {
                    widen(ty, Type::of(rows.cell(column)));
                }
                for (index, ty) in wanted_types.iter_mut().enumerate() {
                    let own = rows.wanted(index).and_then(|column| Type::of(rows.cell(column)));
                    widen(ty, if rows.is_typed() { own } else { Some(Type::Text) });
                }
            }
            types.resize(rows.header().len(), None);
            if !rows.is_typed() {
                let keys: Vec<_> = (0..wanted_types.len()).filter_map(|index| rows.wanted(index)).collect();
                for (column, ty) in types.iter_mut().enumerate() {
                    if all_text || keys.contains(&column) || *ty == Some(Type::Number) {
                        *ty = ty.and(Some(Type::Text));
                    }
                }
            }
            found.add(rows.header(), &types).map_err(about(file))?;
            notes.extend(rows.notes().iter().map(|note| format!("{}: {note}", file.name)));
        }
        Ok(Survey { columns: found.columns(), wanted: self.wanted_with(&wanted_types), notes })
    }

    /// Like [`Survey::wanted`], but it reads no row of a format whose values are all text.
    pub fn wanted(&self) -> Result<Vec<Column>> {
        for file in &self.files {
            if self.open(file)?.is_typed() {
                return Ok(self.survey(true)?.wanted);
            }
        }
        Ok(self.wanted_with(&vec![None; self.options.wanted.len()]))
    }

    /// Starts to read `columns`, which are from [`Source::survey`] or [`Source::wanted`].
    pub fn scan(self: Arc<Self>, columns: Vec<Column>) -> Scan {
        Scan {
            source: self,
            columns,
            next_file: 0,
            rows: None,
            places: HashMap::new(),
            positions: Vec::new(),
        }
    }

    fn open(&self, file: &File) -> Result<Box<dyn Rows>> {
        content::open(file, &self.options).map_err(about(file))
    }

    fn wanted_with(&self, types: &[Option<Type>]) -> Vec<Column> {
        let column = |(index, (name, ty)): (usize, (&String, &Option<Type>))| Column {
            name: name.clone(),
            written: name.clone(),
            ty: ty.unwrap_or(Type::Text),
            place: Place::Wanted(index),
        };
        self.options.wanted.iter().zip(types).enumerate().map(column).collect()
    }
}

/// The rows of a [`Source`], one at a time.
pub struct Scan {
    source: Arc<Source>,
    columns: Vec<Column>,
    next_file: usize,
    rows: Option<Box<dyn Rows>>,
    /// Of each column of the current file.
    places: HashMap<Place, usize>,
    /// For each of `columns` that is found by its name, where the current file has it.
    positions: Vec<Option<usize>>,
}

impl Scan {
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Moves to the next row. False at the end.
    pub fn advance(&mut self) -> Result<bool> {
        loop {
            if let Some(rows) = &mut self.rows {
                let file = &self.source.files[self.next_file - 1];
                if rows.advance().map_err(about(file))? {
                    if rows.header().len() != self.places.len() || self.positions.is_empty() {
                        self.places = places(rows.header()).into_iter().zip(0..).collect();
                        self.positions =
                            self.columns.iter().map(|it| self.places.get(&it.place).copied()).collect();
                    }
                    return Ok(true);
                }
            }
            self.rows = None;
            self.positions.clear();
            let Some(file) = self.source.files.get(self.next_file) else { return Ok(false) };
            self.rows = Some(self.source.open(file)?);
            self.next_file += 1;
        }
    }

    /// The text of the current row's value in one of [`Scan::columns`], which fits that column's type.
    pub fn value(&self, index: usize) -> Result<Option<Cow<'_, str>>> {
        let Some(rows) = &self.rows else { return Ok(None) };
        let column = &self.columns[index];
        let position = match column.place {
            Place::Wanted(index) => rows.wanted(index),
            Place::Named(..) => self.positions[index],
        };
        let cell = position.map_or(Cell::Null, |position| rows.cell(position));
        let about = about(&self.source.files[self.next_file - 1]);
        let is_sure_to_fit = column.ty == Type::Text && matches!(cell, Cell::Written(_));
        if !is_sure_to_fit && Type::of(cell).is_some_and(|ty| column.ty.with(ty) != column.ty) {
            return Err(about(error!(BadData, "has changed since the statement was prepared; run it anew")));
        }
        Ok(match cell {
            Cell::Null => None,
            Cell::Written(text) if column.ty == Type::Json => {
                Some(serde_json::Value::from(text).to_string().into())
            }
            Cell::Json(json) if column.ty == Type::Text && json.starts_with('"') => {
                Some(crate::json::unquoted(json).map_err(about)?)
            }
            Cell::Written(text) | Cell::Json(text) => Some(text.into()),
        })
    }
}

/// The columns of the files so far, in the order that they first appeared.
#[derive(Default)]
struct Found {
    columns: Vec<(Place, String, Option<Type>)>,
    indexes: HashMap<Place, usize>,
}

impl Found {
    fn add(&mut self, header: &[String], types: &[Option<Type>]) -> Result<()> {
        // Spreadsheets add columns at the end that have neither a name nor a value.
        let is_used = |at: &usize| !header[*at].is_empty() || types[*at].is_some();
        let width = (0..header.len()).rfind(is_used).map_or(0, |last| last + 1);
        for ((place, name), ty) in places(&header[..width]).into_iter().zip(header).zip(types) {
            let index = *self.indexes.entry(place.clone()).or_insert(self.columns.len());
            if index == self.columns.len() {
                self.columns.push((place, name.clone(), None));
            }
            widen(&mut self.columns[index].2, *ty);
        }
        ensure!(self.columns.len() <= MAX_COLUMNS, BadData, "has over {MAX_COLUMNS} columns");
        Ok(())
    }

    fn columns(self) -> Vec<Column> {
        let names = names::unique(self.columns.iter().map(|(_, written, _)| &written[..]));
        let column = |(name, (place, written, ty)): (String, (Place, String, Option<Type>))| Column {
            name,
            written,
            ty: ty.unwrap_or(Type::Text),
            place,
        };
        names.into_iter().zip(self.columns).map(column).collect()
    }
}

fn places(header: &[String]) -> Vec<Place> {
    let mut seen = HashMap::<String, usize>::new();
    let mut places = Vec::new();
    for name in header.iter().map(|name| names::bare(name)) {
        let before = seen.entry(name.clone()).or_default();
        places.push(Place::Named(name, *before));
        *before += 1;
    }
    places
}

fn widen(ty: &mut Option<Type>, other: Option<Type>) {
    if let Some(other) = other {
        *ty = Some(ty.map_or(other, |ty| ty.with(other)));
    }
}

/// Puts the file's name in front of a message.
fn about(file: &File) -> impl Fn(Error) -> Error {
    |error| Error::new(error.code(), format!("{} {}", printable(&file.name, 400), error.message()))
}
