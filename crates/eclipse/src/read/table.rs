//! Tables of numbers, as programs and spreadsheets save them.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::{Curve, Error};

/// The numbers of one line.
pub(crate) struct Row {
    pub line: u64,
    pub values: Vec<f64>,
}

/// What a table's first column holds.
#[derive(Clone, Copy, PartialEq)]
enum First {
    /// The table's values, since there is no other column.
    Values,
    /// Heights, which may be below the surface.
    Heights,
    /// Wavelengths or angles.
    Other,
}

/// Two or more rows of equal length, with no negative number but a height.
pub(crate) struct Table {
    path: PathBuf,
    pub rows: Vec<Row>,
}

/// The cells of a line, before its separator is known.
fn rough_cells(line: &str) -> impl Iterator<Item = &str> {
    line.split(['\t', '"', ',', ';', '|', '\u{1a}']).map(str::trim).filter(|cell| !cell.is_empty())
}

/// Whether a cell is what spreadsheets and programs write in place of a number.
fn is_missing(cell: &str) -> bool {
    let failed = cell.starts_with('#') && cell.ends_with(['!', '?']) && !cell.contains(' ');
    failed || ["#N/A", "N/A", "NA", "NAN", "INF", "INFINITY"].contains(&cell.to_uppercase().as_str())
}

/// Whether a cell is meant as data, and not as a title or a header: every word starts as a number does.
fn is_data(cell: &str) -> bool {
    let starts_as_number = |word: &str| {
        word.trim_start_matches(['+', '-', '−', '.', '~', '<', '>']).starts_with(char::is_numeric)
    };
    is_missing(cell) || cell.split_whitespace().all(starts_as_number)
}

/// Whether a line is a row of data with a word before its first number, which must not be skipped as a header.
fn is_annotated_row(line: &str) -> bool {
    let cells = Vec::from_iter(rough_cells(line));
    let ends_in_number =
        |cell: &str| cell.split_whitespace().last().is_some_and(|word| word.parse::<f64>().is_ok());
    cells.len() > 1 && ends_in_number(cells[0]) && cells[1..].iter().all(|cell| cell.parse::<f64>().is_ok())
}

/// The separator of the data. A comma is chosen only if no semicolon or tab is present, since it may be the decimal
/// mark.
fn separator(data: &[&str], one_column: bool) -> u8 {
    let present = |mark: &u8| data.iter().any(|line| line.trim().contains(char::from(*mark)));
    let marks: &[u8] =
        if one_column && !data.iter().any(|line| line.ends_with(',')) { b";\t" } else { b";\t,|" };
    marks.iter().copied().find(present).unwrap_or(b' ')
}

impl Table {
    /// Reads a table of two columns or more.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(path, First::Other)
    }

    /// Reads a table of two columns or more whose first column holds heights.
    pub fn read_by_height(path: &Path) -> Result<Self> {
        Self::parse(path, First::Heights)
    }

    /// Reads a table of one column.
    pub fn read_column(path: &Path) -> Result<Vec<f64>> {
        let table = Self::parse(path, First::Values)?;
        table.expect_columns(1)?;
        Ok(table.rows.iter().map(|row| row.values[0]).collect())
    }

    /// Parses a table. Titles and headers may come first. Empty rows, empty columns and `#` comments may be anywhere,
    /// and notes may follow the numbers of a row.
    fn parse(path: &Path, first: First) -> Result<Self> {
        let text = super::text(path)?.replace("\r\n", "\n").replace('\r', "\n");
        let has_content =
            |line| rough_cells(line).next().is_some_and(|cell| !cell.starts_with('#') || is_missing(cell));
        let lines = Vec::from_iter((1..).zip(text.lines()).filter(|(_, line)| has_content(line)));
        let start =
            lines.iter().take_while(|(_, line)| !rough_cells(line).next().is_some_and(is_data)).count();
        let start = start - usize::from(start > 0 && is_annotated_row(lines[start - 1].1));
        let (numbers, data): (Vec<u64>, Vec<&str>) = lines[start..].iter().copied().unzip();

        let (joined, separator) = (data.join("\n"), separator(&data, first == First::Values));
        let records = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .from_reader(joined.as_bytes());
        let mut table = Self { path: path.to_owned(), rows: Vec::new() };
        // With both marks in use, a comma could group thousands.
        let decimal_comma = !joined.contains('.');
        for (line, record) in numbers.into_iter().zip(records.into_records()) {
            let record = record.map_err(|error| table.fault(line, error))?;
            let cells =
                record.iter().map(|cell| cell.trim().trim_matches('"')).filter(|cell| !cell.is_empty());
            let cells = cells.enumerate().take_while(|&(column, cell)| column < 2 || is_data(cell));
            let values = cells.map(|(column, cell)| {
                let is_signed = column == 0 && first == First::Heights;
                number(cell, decimal_comma, is_signed).map_err(|message| table.fault(line, message))
            });
            let values = values.collect::<Result<_>>()?;
            table.rows.push(Row { line, values });
        }
        match table.rows.as_slice() {
            rows @ [_, _, ..] => {
                // The median length counts as right, so that the error names the row that differs from most.
                let mut counts = Vec::from_iter(rows.iter().map(|row| row.values.len()));
                table.expect_columns(*counts.select_nth_unstable(rows.len() / 2).1)?;
            }
            rows => {
                return Err(Error::file(
                    path,
                    None,
                    format!("a table needs two rows of numbers or more, not {}", rows.len()),
                ));
            }
        }
        Ok(table)
    }

    pub fn fault(&self, line: u64, message: impl ToString) -> Error {
        Error::file(&self.path, Some(line), message)
    }

    pub fn expect_columns(&self, count: usize) -> Result<()> {
        match self.rows.iter().find(|row| row.values.len() != count) {
            Some(row) => Err(self
                .fault(row.line, format!("expected {count} numbers in the row, not {}", row.values.len()))),
            None => Ok(()),
        }
    }

    /// Puts the first column in increasing order. It must increase or decrease throughout.
    pub fn ascending(mut self) -> Result<Self> {
        let step = |pair: &[Row]| pair[1].values[0] - pair[0].values[0];
        let descends = 2 * self.rows.windows(2).filter(|pair| step(pair) < 0.0).count() >= self.rows.len();
        let sign = if descends { -1.0 } else { 1.0 };
        if let Some([before, row]) = self.rows.windows(2).find(|pair| sign * step(pair) <= 0.0) {
            return Err(self.fault(
                row.line,
                format!(
                    "the first column, of heights, wavelengths or angles, must increase or decrease throughout, but {} \
                     follows {}",
                    row.values[0], before.values[0]
                ),
            ));
        }
        if descends {
            self.rows.reverse();
        }
        Ok(self)
    }

    /// The table's two columns, each times its unit.
    pub fn curve(self, units: [f64; 2]) -> Result<Curve> {
        self.expect_columns(2)?;
        let rows = self.ascending()?.rows;
        Curve::new(rows.iter().map(|row| (row.values[0] * units[0], row.values[1] * units[1])).collect())
    }
}

fn number(cell: &str, decimal_comma: bool, is_signed: bool) -> Result<f64, String> {
    let plain = cell.replace('−', "-").replace(',', if decimal_comma { "." } else { "," });
    let shown: String = cell.chars().take(40).collect();
    match plain.parse::<f64>() {
        Ok(value) if value < 0.0 && !is_signed => {
            Err(format!("{shown} is negative, which nothing in this column can be"))
        }
        Ok(value) if value.is_finite() => Ok(value),
        _ if cell.contains(',') => {
            Err(format!("{shown:?} is not a number: use one decimal mark, and do not group digits"))
        }
        _ => Err(format!("{shown:?} is not a number")),
    }
}
