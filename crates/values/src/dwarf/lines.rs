//! Reads line tables.

use super::{Die, Info};
use gimli::constants as dw;
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

/// The start of a statement.
#[derive(Clone, Copy)]
pub struct Row {
    pub address: u64,
    pub file: u64,
    pub line: u64,
    pub column: u64,
    pub ends_prologue: bool,
}

impl Info {
    /// The files that a unit's table names, each with its number.
    pub fn files(&self, unit: usize) -> Vec<(u64, PathBuf)> {
        let count =
            self.unit(unit).line_program.as_ref().map_or(0, |it| it.header().file_names().len());
        (0..=count as u64).filter_map(|number| Some((number, self.file(unit, number)?))).collect()
    }

    pub fn file(&self, index: usize, number: u64) -> Option<PathBuf> {
        let unit = self.unit(index);
        let header = unit.line_program.as_ref()?.header();
        let (file, text) = (header.file(number)?, |value| self.string(index, value));
        let mut path =
            PathBuf::from(self.text(self.root(index), dw::DW_AT_comp_dir).unwrap_or_default());
        path.extend(file.directory(header).filter(|_| file.directory_index() != 0).and_then(text));
        path.push(text(file.path_name())?);
        Some(path)
    }

    /// The file and line at which an entry is declared.
    pub fn declaration(&self, die: Die) -> Option<(PathBuf, u64)> {
        let (owner, file) = self.inherited(die, dw::DW_AT_decl_file)?;
        let gimli::AttributeValue::FileIndex(number) = file else { return None };
        Some((self.file(owner.0, number)?, self.number(die, dw::DW_AT_decl_line).unwrap_or(0)))
    }

    /// Those of a unit, in the order of their addresses.
    pub fn rows(&self, unit: usize) -> Rc<[Row]> {
        Rc::clone(self.rows.borrow_mut().entry(unit).or_insert_with(|| self.read_rows(unit).into()))
    }

    fn read_rows(&self, unit: usize) -> Vec<Row> {
        let Some(program) = self.unit(unit).line_program.clone() else { return Vec::new() };
        let (mut rows, mut found, mut is_dropped) = (program.rows(), Vec::new(), None);
        while let Ok(Some((_, row))) = rows.next_row() {
            // The linker moves the lines of a function that it drops to address 0.
            if !*is_dropped.get_or_insert(row.address() <= 1)
                && row.is_stmt()
                && !row.end_sequence()
            {
                let column =
                    if let gimli::ColumnType::Column(it) = row.column() { it.get() } else { 0 };
                let (address, file, line) =
                    (row.address(), row.file_index(), row.line().map_or(0, |it| it.get()));
                found.push(Row { address, file, line, column, ends_prologue: row.prologue_end() });
            }
            is_dropped.take_if(|_| row.end_sequence());
        }
        found.sort_by_key(|row| row.address);
        found
    }

    /// Whether GCC optimised a unit. Each copy of each statement then has a row, and nothing else.
    pub fn marks_statements(&self, unit: usize) -> bool {
        let producer = self.text(self.root(unit), dw::DW_AT_producer).unwrap_or_default();
        let level = producer.split(' ').rfind(|word| word.starts_with("-O"));
        producer.starts_with("GNU") && level.is_some_and(|it| it != "-O0")
    }
}

/// Where the function of this `code` has stored its arguments.
pub fn after_prologue(rows: &[Row], code: &Range<u64>) -> u64 {
    let rows = &rows[rows.partition_point(|it| it.address < code.start)..];
    let rows = &rows[..rows.partition_point(|it| it.address < code.end)];
    let marked = rows.iter().find(|it| it.ends_prologue);
    marked.or(rows.iter().find(|it| it.address > code.start)).map_or(code.start, |it| it.address)
}
